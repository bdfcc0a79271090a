package render

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"text/template"
)

// The functions that marked templates call.
const (
	fileFunc  = "refitFile"
	enterFunc = "refitEnter"
	leaveFunc = "refitLeave"
	itemFunc  = "refitItem"
)

func siteFunc(site int, generator string) string {
	return "refit" + strconv.Itoa(site) + "_" + generator
}

// tracker knows the way from a rendered file to the call that is running.
type tracker struct {
	ctx   context.Context
	index *siteIndex
	store *store

	stack []frame
	items map[int]string // the current item of each loop
	// sharedCalls counts calls that belong to no file.
	sharedCalls map[string]int
}

// frame is a file being rendered, or a site being called.
type frame struct {
	file  *fileRun
	site  *site
	items []string
}

// fileRun is one execution of a file. Each counts its calls from zero, so a file
// included for a checksum gets the same values as when it is rendered.
type fileRun struct {
	directory, name string
	calls           map[string]int
}

func newTracker(ctx context.Context, index *siteIndex, store *store) *tracker {
	t := &tracker{ctx: ctx, index: index, store: store, items: map[int]string{}, sharedCalls: map[string]int{}}
	t.enterFile("", "")
	return t
}

func (t *tracker) addFuncs(funcs template.FuncMap) {
	funcs[fileFunc], funcs[enterFunc], funcs[leaveFunc], funcs[itemFunc] = t.enterFile, t.enter, t.leave, t.nextItem
	// Text passed to tpl has no marks, and calls the generators by their own names.
	for name := range generators {
		funcs[name] = t.replaying(name, nil)
	}
	for number, s := range t.index.sites {
		if s.generator != "" {
			funcs[siteFunc(number, s.generator)] = t.replaying(s.generator, s)
		}
	}
}

func (t *tracker) enterFile(directory, name string) string {
	t.stack = append(t.stack, frame{file: &fileRun{directory: directory, name: name, calls: map[string]int{}}})
	return ""
}

func (t *tracker) enter(site int, argument string) (string, error) {
	t.stack = append(t.stack, t.frameAt(t.index.sites[site]))
	return argument, t.ctx.Err()
}

func (t *tracker) leave(output string) string {
	t.stack = t.stack[:len(t.stack)-1]
	return output
}

func (t *tracker) nextItem(loop int, key, item any) string {
	t.items[loop] = itemName(key, item)
	return ""
}

// itemName names a loop's item by something that stays when others are added or
// removed. Items without a name are told apart by their order.
func itemName(key, item any) string {
	if name, isMapKey := key.(string); isMapKey {
		return name
	}
	switch item := item.(type) {
	case string, int, int64, float64:
		return fmt.Sprint(item)
	case map[string]any:
		for _, field := range []string{"name", "username", "user", "id", "key"} {
			if name, _ := item[field].(string); name != "" {
				return name
			}
		}
	}
	return ""
}

func (t *tracker) frameAt(s *site) frame {
	f := frame{site: s}
	for _, loop := range s.loops {
		f.items = append(f.items, t.items[loop])
	}
	return f
}

// replaying returns a generator's stand-in. It has the same type, so templates
// convert its arguments in the same way.
func (t *tracker) replaying(name string, at *site) any {
	generate := generators[name]
	signature := generate.Type()
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		c := t.identify(name, args, at)
		stored, found := t.store.use(c)
		value, valid := decodeValue(stored, signature.Out(0))
		if !found || !valid {
			results := generate.Call(args)
			if len(results) == 2 && !results[1].IsNil() {
				return results
			}
			stored = encodeValue(results[0])
			if err := t.store.add(c, stored); err != nil {
				panic(err) // text/template turns this into the call's error
			}
			value, _ = decodeValue(stored, signature.Out(0))
		}
		if signature.NumOut() == 2 {
			return []reflect.Value{value, reflect.Zero(signature.Out(1))}
		}
		return []reflect.Value{value}
	}).Interface()
}

func (t *tracker) identify(generator string, args []reflect.Value, at *site) call {
	file, way := t.way(at)
	recipe := []string{file.directory}
	for _, arg := range args {
		recipe = append(recipe, encodeValue(arg))
	}
	c := call{recipe: generator + ":" + hash(recipe...), traits: []string{trait(fileTrait, file.name)}}
	place := []string{file.directory, file.name}
	for _, f := range way {
		place = append(append(place, f.site.id), f.items...)
		c.ids, c.slots = append(c.ids, f.site.id), append(c.slots, f.site.slot)
		c.traits = append(c.traits, f.site.traits...)
		for _, item := range f.items {
			c.traits = append(c.traits, trait(itemTrait, item))
		}
	}
	slices.Sort(c.traits)
	c.traits = slices.Compact(c.traits)
	c.place = hash(place...)
	file.calls[c.name()]++
	c.place += ":" + strconv.Itoa(file.calls[c.name()])
	return c
}

// way returns the innermost file and the sites that lead from it to a call. For
// a shared value it starts at the site that shares it.
func (t *tracker) way(at *site) (*fileRun, []frame) {
	start := len(t.stack) - 1
	for t.stack[start].file == nil {
		start--
	}
	file, way := t.stack[start].file, slices.Clone(t.stack[start+1:])
	if at != nil {
		way = append(way, t.frameAt(at))
	}
	if i := slices.IndexFunc(way, func(f frame) bool { return f.site.shared }); i >= 0 {
		return &fileRun{directory: file.directory, calls: t.sharedCalls}, way[i:]
	}
	return file, way
}
