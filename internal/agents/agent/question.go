package agent

import "strings"

// Answers shares what a person replied among the items. A reply with one line
// for each item is split so, and any other is given whole to every item. An
// answer that names a choice, in any letter case, is spelt as that choice.
func (q Question) Answers(reply string) []string {
	reply = strings.TrimSpace(reply)
	lines := strings.Split(reply, "\n")
	answers := make([]string, len(q.Items))
	for i, item := range q.Items {
		answer := reply
		if len(lines) == len(q.Items) {
			answer = strings.TrimSpace(lines[i])
		}
		answers[i] = item.spell(answer)
	}
	return answers
}

func (item QuestionItem) spell(answer string) string {
	for _, choice := range item.Choices {
		if strings.EqualFold(choice, answer) {
			return choice
		}
	}
	return answer
}
