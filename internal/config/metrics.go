package config

import (
	"strings"
	"time"
	_ "time/tzdata" // time_zone must work on machines with no zone files

	"cairn/internal/problem"
)

// Metrics says where the semantic model is, and how its dates are read.
type Metrics struct {
	Models    string   `toml:"models"`
	WeekStart string   `toml:"week_start"`
	TimeZone  string   `toml:"time_zone"`
	Context   string   `toml:"context"`
	Exclude   []string `toml:"exclude"`
	SQL       bool     `toml:"sql"`

	FirstWeekday time.Weekday   `toml:"-"`
	Location     *time.Location `toml:"-"`
}

// Privacy names the entity that a minimum group size counts.
type Privacy struct {
	Entity string `toml:"entity"`
}

var defaultMetrics = Metrics{WeekStart: "monday", TimeZone: "UTC"}

// HasMetrics reports whether the project serves the metric tools.
func (c *Config) HasMetrics() bool { return c.Metrics.Models != "" }

func (c *Config) validateMetrics(problems *problem.List) {
	m := &c.Metrics
	c.locate(&m.Models, problems, "metrics", "models")
	for m.FirstWeekday <= time.Saturday && !strings.EqualFold(m.FirstWeekday.String(), m.WeekStart) {
		m.FirstWeekday++
	}
	if m.FirstWeekday > time.Saturday {
		problems.Addf(c.File.At("metrics", "week_start"), `week_start %q is not a day of the week; use a name such as "monday" or "sunday"`, m.WeekStart)
	}
	var err error
	if m.Location, err = time.LoadLocation(m.TimeZone); err != nil || m.TimeZone == "" || m.TimeZone == "Local" {
		problems.Addf(c.File.At("metrics", "time_zone"), `unknown time_zone %q; use a name such as "Europe/Berlin" or "UTC"`, m.TimeZone)
	}
}
