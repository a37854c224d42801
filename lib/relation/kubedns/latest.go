package kubedns

import "slices"

// Latest picks the answer to believe when a provider's units disagree, given
// what they all said before and the answer in force. A unit that has fallen
// silent keeps saying the same, so an answer that has gained a unit wins. There
// must be at least one answer.
func Latest(answers, before []Service, current Service) Service {
	changed := slices.Clone(answers)
	for _, old := range before {
		if i := slices.Index(changed, old); i >= 0 {
			changed = slices.Delete(changed, i, i+1)
		}
	}
	if i := slices.IndexFunc(changed, func(s Service) bool { return s != current }); i >= 0 {
		return changed[i]
	}
	if slices.Contains(answers, current) {
		return current
	}
	return answers[0]
}
