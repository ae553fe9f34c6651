// Package config reads cairn.toml.
package config

import (
	"os"
	"path/filepath"
	"regexp"

	"cairn/internal/problem"
	"cairn/internal/tomlfile"
)

// FileName is the file that makes a folder a project.
const FileName = "cairn.toml"

// Config is cairn.toml, with its defaults filled in and its paths made absolute.
type Config struct {
	Name       string    `toml:"name"`
	ToolPrefix string    `toml:"tool_prefix"`
	Warehouse  Warehouse `toml:"warehouse"`
	Metrics    Metrics   `toml:"metrics"`
	Privacy    Privacy   `toml:"privacy"`
	Catalog    Catalog   `toml:"catalog"`
	HTTP       HTTP      `toml:"http"`
	Limits     Limits    `toml:"limits"`

	// Dir is the project folder, and File places later errors in cairn.toml.
	Dir  string         `toml:"-"`
	File *tomlfile.File `toml:"-"`
}

var toolPrefix = regexp.MustCompile(`^([a-z][a-z0-9_]{0,19})?$`)

// Load reads the project in dir.
func Load(dir string) (*Config, error) { return LoadAdjusted(dir, nil) }

// LoadAdjusted is Load, with a function that may change the settings as written, before they are validated.
func LoadAdjusted(dir string, adjust func(*Config)) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, FileName)
	if _, err := os.Stat(path); os.IsNotExist(err) {
		return nil, problem.Place{File: path}.Errorf("no such file; name the project's folder with --project, or run cairn init or cairn demo")
	}
	c := &Config{Name: filepath.Base(dir), Dir: dir, Warehouse: defaultWarehouse, Metrics: defaultMetrics, Limits: DefaultLimits}
	if c.File, err = tomlfile.Read(path, c); err != nil {
		return nil, err
	}
	if adjust != nil {
		adjust(c)
	}
	var problems problem.List
	if !toolPrefix.MatchString(c.ToolPrefix) {
		problems.Addf(c.File.At("tool_prefix"), `tool_prefix %q would break hosts; use up to 20 lower-case letters, digits and underscores, as in "shop_"`, c.ToolPrefix)
	}
	if !c.HasMetrics() && !c.HasCatalog() {
		problems.Addf(c.File.At(), "the project has nothing to serve; set models under [metrics], or products under [catalog]")
	}
	c.validateWarehouse(&problems)
	c.validateMetrics(&problems)
	c.validateCatalog(&problems)
	c.validateHTTP(&problems)
	c.validateLimits(&problems)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

// locate makes the path of a setting absolute, and checks that something is there.
func (c *Config) locate(path *string, problems *problem.List, key ...string) {
	if *path == "" {
		return
	}
	if !filepath.IsAbs(*path) {
		*path = filepath.Join(c.Dir, *path)
	}
	if _, err := os.Stat(*path); err != nil {
		problems.Addf(c.File.At(key...), "%s cannot be found; give a path relative to %s", *path, FileName)
	}
}

// StateDir returns the folder of Cairn's own files, which only this user can read.
func StateDir() (string, error) {
	dir := os.Getenv("CAIRN_STATE_DIR")
	if dir == "" {
		base := os.Getenv("XDG_STATE_HOME")
		if base == "" {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", problem.Errorf("there is no home folder for Cairn's own files; set CAIRN_STATE_DIR")
			}
			base = filepath.Join(home, ".local", "state")
		}
		dir = filepath.Join(base, "cairn")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", problem.Errorf("cannot create the state folder: %v; set CAIRN_STATE_DIR to a writable folder", err)
	}
	return filepath.Abs(dir)
}
