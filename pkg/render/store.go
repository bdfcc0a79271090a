package render

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// keyVersion starts each key of [Generated]. A change to how calls are named
// needs a new version, and code that reads the old one.
const keyVersion = "v1"

// call names one call of a generator.
type call struct {
	// recipe covers the generator, its arguments and the subchart.
	recipe string
	// place covers the file, the sites on the way, loop items and repetition.
	place string
	// These describe the sites on the way, to find the call again if reworded.
	ids, slots, traits []string
}

func (c call) name() string { return c.recipe + "/" + c.place }

// entry is a generated value. Serial numbers rise in the order of creation.
type entry struct {
	call
	serial    int
	value     string
	used, new bool
}

func (e *entry) key() string {
	return strings.Join([]string{
		keyVersion, strconv.Itoa(e.serial), e.recipe, e.place,
		strings.Join(e.ids, "."), strings.Join(e.slots, "."), strings.Join(e.traits, "."),
	}, "/")
}

func parseEntry(key, value string) (_ *entry, ok bool) {
	fields := strings.Split(key, "/")
	if len(fields) != 7 || fields[0] != keyVersion {
		return nil, false
	}
	list := func(field string) []string { return strings.FieldsFunc(field, func(r rune) bool { return r == '.' }) }
	serial, err := strconv.Atoi(fields[1])
	c := call{recipe: fields[2], place: fields[3], ids: list(fields[4]), slots: list(fields[5]), traits: list(fields[6])}
	return &entry{call: c, serial: serial, value: value}, err == nil
}

// store holds a release's generated values during a render.
type store struct {
	entries map[string]*entry // by the call's name
	// foreign holds keys of other versions, which are passed on untouched.
	foreign    Generated
	lastSerial int
	usedCount  int
	usedBytes  int
	err        error
}

func newStore(generated Generated) *store {
	s := &store{entries: map[string]*entry{}, foreign: Generated{}}
	for _, key := range slices.Sorted(maps.Keys(generated)) {
		if e, ok := parseEntry(key, generated[key]); ok {
			s.entries[e.name()] = e
			s.lastSerial = max(s.lastSerial, e.serial)
		} else {
			s.foreign[key] = generated[key]
		}
	}
	return s
}

func (s *store) use(c call) (value string, found bool) {
	e, found := s.entries[c.name()]
	if !found {
		return "", false
	}
	if !e.used {
		e.used = true
		s.usedCount++
		s.usedBytes += len(e.key()) + len(e.value)
	}
	return e.value, true
}

func (s *store) add(c call, value string) error {
	s.lastSerial++
	s.entries[c.name()] = &entry{call: c, serial: s.lastSerial, value: value, new: true}
	s.use(c)
	if s.usedCount > maxGenerated || s.usedBytes > maxGeneratedBytes {
		s.err = limitError("the chart generates more than %d values or %d MiB of them", maxGenerated, maxGeneratedBytes/mib)
	}
	return s.err
}

func (s *store) values() (values []any) {
	for _, e := range s.entries {
		values = append(values, e.value)
	}
	return values
}

// export returns the used values and as many unused ones as the bounds allow.
// It first drops those whose call now has other arguments, then the oldest.
func (s *store) export() Generated {
	generated := maps.Clone(s.foreign)
	var unused []*entry
	replaced := map[string]int{}
	for _, e := range s.entries {
		if e.used {
			generated[e.key()], replaced[e.place] = e.value, 1
		} else {
			unused = append(unused, e)
		}
	}
	slices.SortFunc(unused, func(a, b *entry) int {
		return cmp.Or(replaced[a.place]-replaced[b.place], cmp.Compare(b.serial, a.serial), strings.Compare(a.name(), b.name()))
	})
	room := maxUnusedBytes
	for _, e := range unused[:min(len(unused), maxUnused)] {
		if key := e.key(); len(key)+len(e.value) <= room {
			generated[key] = e.value
			room -= len(key) + len(e.value)
		}
	}
	return generated
}
