package diff

import (
	"context"
	"os"
	"path/filepath"

	"cairn/internal/access"
	"cairn/internal/golden"
)

// compareQuestions makes each golden question's verified request on both sides.
func (c *comparison) compareQuestions(ctx context.Context) error {
	if !exists(c.now.Config.Dir, golden.FileName) {
		return nil
	}
	file, err := golden.Read(filepath.Join(c.now.Config.Dir, golden.FileName))
	if err != nil {
		return err
	}
	if os.Getenv("CAIRN_TODAY") == "" && file.Today != "" { // as in cairn eval, so that "last month" has rows
		if err := os.Setenv("CAIRN_TODAY", file.Today); err != nil {
			return err
		}
		defer os.Unsetenv("CAIRN_TODAY")
	}
	for _, q := range file.Questions {
		who, arguments := q.VerifiedCall()
		if arguments == "" || c.Caller.Role != "" && !c.isCaller(who) {
			continue
		}
		old, now := c.call(ctx, c.old, who, q.Tool, []byte(arguments)), c.call(ctx, c.now, who, q.Tool, []byte(arguments))
		if sameRows(old, now) {
			continue
		}
		question := Question{ID: q.ID, Text: q.Text}
		if !c.NoNumbers {
			// The rows that agree would crowd out those that do not.
			same := 0
			for same < min(len(old.Rows), len(now.Rows)) && sameRow(old.Rows[same], now.Rows[same]) {
				same++
			}
			old.Rows, now.Rows = old.Rows[same:], now.Rows[same:]
			question.Before, question.After = old.gist(), now.gist()
		}
		c.report.Questions = append(c.report.Questions, question)
	}
	return nil
}

// isCaller reports whether someone has the same view as the caller.
func (c *comparison) isCaller(who access.Principal) bool {
	old, now := c.old.grantOf(c.Caller), c.now.grantOf(c.Caller)
	theirOld, theirNow := c.old.grantOf(who), c.now.grantOf(who)
	return old != nil && theirOld != nil && theirNow != nil && old.Key == theirOld.Key && now.Key == theirNow.Key
}
