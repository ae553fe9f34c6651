package metrics

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"cairn/internal/config"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

const (
	blurKeyVariable  = "CAIRN_BLUR_KEY"
	blurKeyFile      = "blur.key"
	minBlurKeyLength = 24
)

const blurNote = "These numbers are approximate: they are blurred so that no one person's value can be worked out. " +
	"margins gives the ± of each. Parts may not add up to their total, and a person who is far larger than " +
	"the rest of a group counts only in part, which the margin does not cover."

// blurKey returns the secret that the noise is drawn from. The first call on a state folder makes it.
func blurKey() (string, error) {
	secret, source := os.Getenv(blurKeyVariable), blurKeyVariable
	if secret == "" {
		dir, err := config.StateDir()
		if err != nil {
			return "", err
		}
		stored, err := readOrMakeKey(filepath.Join(dir, blurKeyFile))
		if err != nil {
			return "", fmt.Errorf("the blur has no key; set %s, or mend the state folder: %w", blurKeyVariable, err)
		}
		secret, source = string(stored), blurKeyFile+" in the state folder"
	}
	if secret = strings.TrimSpace(secret); len(secret) < minBlurKeyLength {
		return "", problem.Errorf("%s has fewer than %d characters, so the blur could be guessed; "+
			"set it to the output of openssl rand -hex 32", source, minBlurKeyLength)
	}
	digest := sha256.Sum256([]byte(secret))
	return fmt.Sprintf("%x", digest[:16]), nil
}

// readOrMakeKey links a whole file into place, so that processes which start together agree on one key.
func readOrMakeKey(path string) ([]byte, error) {
	if key, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), blurKeyFile)
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// readBlurred runs a plan under the key, and takes the fingerprints of all the cells that it computes,
// since thresholds and order tell of those that it does not return.
func (s *session) readBlurred(ctx context.Context, p *plan.Plan, maxRows int) (*warehouse.Rows, []fingerprint, error) {
	key, err := blurKey()
	if err != nil {
		return nil, nil, err
	}
	p = p.WithBlurKey(key)
	var prints []fingerprint
	for _, census := range p.Censuses {
		statement := &sqlgen.Statement{Steps: p.Statement.Steps, Select: census.Select}
		rows, err := s.stats.Query(ctx, statement, 0)
		if err != nil {
			return nil, nil, err
		}
		// Unlike the query's own keys, its SQL stays the same when the data is loaded again.
		sql := sqlgen.Target{Dialect: s.stats.Dialect}.Render(statement)
		blank := fingerprint{measure: sqlgen.KeyOf(census.Measure), request: sqlgen.KeyOf(sql)}
		for _, row := range rows.Values {
			next := blank
			for i, hashes := range row[len(row)-plan.CensusBuckets:] {
				next.buckets[i], _ = hashes.(int64)
			}
			prints = append(prints, next)
		}
	}
	rows, err := s.read(ctx, p, maxRows)
	return rows, prints, err
}

// addMargins gives each blurred number of an answer its margin, and rounds it to the digits that it can claim.
func addMargins(a *Answer, q *query.Query, rows *warehouse.Rows) {
	a.Notes, a.Margins = append(a.Notes, blurNote), make([][]any, len(a.Rows))
	for r, row := range a.Rows {
		a.Margins[r] = make([]any, len(row))
		values := rows.Values[r]
		for i, raw := range values[len(values)-len(q.Metrics):] {
			column := len(q.Groups) + i
			value, isNumber := asFloat(row[column])
			margin, _ := asFloat(raw)
			if !isNumber || margin <= 0 {
				continue
			}
			row[column] = roundTo(math.Round, value, margin/plan.UnitsInMargin)
			a.Margins[r][column] = roundTo(math.Ceil, margin*(1-1e-9), margin) // 0.3 must not become 0.4
		}
	}
}

func asFloat(value any) (float64, bool) {
	number, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// roundTo rounds a value to the place of the leading digit of unit.
func roundTo(round func(float64) float64, value, unit float64) any {
	place := int(math.Floor(math.Log10(unit)))
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.0fe%d", round(value/math.Pow10(place)), place), 64)
	if rounded == math.Trunc(rounded) && math.Abs(rounded) < maxExactDouble {
		return int64(rounded)
	}
	return rounded
}
