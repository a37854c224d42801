package kubedns

import "slices"

// Latest picks the answer to believe when a provider's units disagree, given
// the one in force and those that it replaced. A unit that has fallen silent
// keeps saying the same, so an answer that is new wins. It also returns the
// answers that are then outdated. There must be at least one answer.
func Latest(answers []Service, current Service, outdated []Service) (Service, []Service) {
	isNew := func(s Service) bool { return s != current && !slices.Contains(outdated, s) }
	if i := slices.IndexFunc(answers, isNew); i >= 0 {
		current = answers[i]
	} else if !slices.Contains(answers, current) {
		current = answers[0]
	}
	var others []Service
	for _, s := range answers {
		if s != current && !slices.Contains(others, s) {
			others = append(others, s)
		}
	}
	return current, others
}
