package render

import (
	"cmp"
	"slices"
)

// A trait is a short hash of something near a call, after a letter for its kind.
const (
	itemTrait   = 'i' // the name of a loop's item
	labelTrait  = 'l' // the key or variable that takes the value
	fileTrait   = 'f'
	objectTrait = 'o' // the nearest "name:" line
	wordTrait   = 'w' // a string or field in the action

	maxWordTraits = 8
)

var traitWeights = map[byte]int{itemTrait: 32, labelTrait: 16, fileTrait: 8, objectTrait: 2, wordTrait: 1}

func trait(kind byte, text string) string { return string(kind) + hash(text)[:5] }

// followRewordedCalls gives values whose sites have left the chart to the new
// calls that resemble them most. If it moves any, it forgets what the last pass
// generated and reports that the templates must run again.
func (s *store) followRewordedCalls(index *siteIndex) (moved bool) {
	taken := map[*entry]bool{}
	for _, m := range s.matches(index) {
		if taken[m.old] || taken[m.fresh] {
			continue
		}
		taken[m.old], taken[m.fresh] = true, true
		delete(s.entries, m.old.name())
		m.old.call = m.fresh.call
		s.entries[m.old.name()] = m.old
	}
	if len(taken) == 0 {
		return false
	}
	s.usedCount, s.usedBytes = 0, 0
	for name, e := range s.entries {
		if e.used = false; e.new {
			delete(s.entries, name)
		}
	}
	return true
}

type match struct {
	old, fresh *entry
	score      int
}

// matches returns the plausible pairs, best first. Equals pair up in order.
func (s *store) matches(index *siteIndex) (matches []match) {
	isGone := func(id string) bool { return !index.known[id] }
	orphans := map[string][]*entry{}
	for _, e := range s.entries {
		if !e.used && slices.ContainsFunc(e.ids, isGone) {
			orphans[e.recipe] = append(orphans[e.recipe], e)
		}
	}
	for _, fresh := range s.entries {
		if !fresh.new {
			continue
		}
		for _, old := range orphans[fresh.recipe] {
			if score, plausible := resemblance(old.call, fresh.call); plausible && keepsSlots(old.call, fresh.call, index) {
				matches = append(matches, match{old, fresh, score})
			}
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(b.score-a.score, cmp.Compare(a.old.serial, b.old.serial), cmp.Compare(a.fresh.serial, b.fresh.serial))
	})
	return matches
}

// keepsSlots reports whether the new call goes the old one's way for as far as
// that still exists. If not, the old value's call was only skipped.
func keepsSlots(old, fresh call, index *siteIndex) bool {
	for i, slot := range old.slots {
		if !index.known[slot] {
			break
		}
		if i >= len(fresh.slots) || fresh.slots[i] != slot {
			return false
		}
	}
	return true
}

// resemblance weighs the traits that two calls share. They may be the same call
// if they have a file or label in common and no loop item differs.
func resemblance(old, fresh call) (score int, plausible bool) {
	inLoop := slices.ContainsFunc(fresh.traits, func(t string) bool { return t[0] == itemTrait })
	for _, t := range old.traits {
		if _, shared := slices.BinarySearch(fresh.traits, t); shared {
			score += traitWeights[t[0]]
			plausible = plausible || t[0] == fileTrait || t[0] == labelTrait
		} else if t[0] == itemTrait && inLoop {
			return 0, false
		}
	}
	return score, plausible
}
