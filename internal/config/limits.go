package config

import (
	"reflect"

	"cairn/internal/problem"
)

// Limits bound what one caller, one call and the whole process may use.
type Limits struct {
	// CallsPerMinute is per caller; 0 lifts it.
	CallsPerMinute int `toml:"calls_per_minute"`
	// Rows, ReplyBytes and Seconds bound one call.
	Rows       int `toml:"rows"`
	ReplyBytes int `toml:"reply_bytes"`
	Seconds    int `toml:"seconds"`
	// ConcurrentQueries bounds the calls that run at once, over all callers.
	ConcurrentQueries int `toml:"concurrent_queries"`
	// MemoryMB and DiskMB are totals over all role databases.
	MemoryMB int `toml:"memory_mb"`
	DiskMB   int `toml:"disk_mb"`
	// CopyMinutes is how long a copy of unchanged data is used.
	CopyMinutes int `toml:"copy_minutes"`
}

// DefaultLimits apply where cairn.toml is silent.
var DefaultLimits = Limits{
	CallsPerMinute: 600, Rows: 1000, ReplyBytes: 50_000, Seconds: 60, ConcurrentQueries: 8,
	MemoryMB: 2048, DiskMB: 20_480, CopyMinutes: 60,
}

func (c *Config) validateLimits(problems *problem.List) {
	for field, value := range reflect.ValueOf(c.Limits).Fields() {
		if key := field.Tag.Get("toml"); value.Int() < 0 || value.Int() == 0 && key != "calls_per_minute" {
			problems.Addf(c.File.At("limits", key), "%s is %d; give a number above 0, or remove it for the default", key, value.Int())
		}
	}
}
