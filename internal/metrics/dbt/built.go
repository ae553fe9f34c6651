package dbt

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/schema"
)

// The manifests that dbt writes in its target folder.
const (
	fullManifest     = "manifest.json"
	semanticManifest = "semantic_manifest.json"
)

// builtTables is where dbt's last run put each table, by its manifests.
type builtTables struct {
	// byReference is keyed by "orders", "orders_v2" or, for a source, "shop.orders".
	byReference map[string]schema.Name
	// byAlias holds the zero name where tables of several schemas have the alias.
	byAlias map[string]schema.Name
}

// manifestRelations is the little that is read of either manifest.
type manifestRelations struct {
	Nodes map[string]struct {
		Name    string         `json:"name"`
		Package string         `json:"package_name"`
		Type    string         `json:"resource_type"`
		Schema  string         `json:"schema"`
		Alias   string         `json:"alias"`
		Version jsontext.Value `json:"version"`
	} `json:"nodes"`
	Sources map[string]struct {
		Name       string `json:"name"`
		Source     string `json:"source_name"`
		Schema     string `json:"schema"`
		Identifier string `json:"identifier"`
	} `json:"sources"`
}

type semanticRelations struct {
	Models        []relationHolder `json:"semantic_models"`
	Configuration struct {
		Spines []relationHolder `json:"time_spines"`
	} `json:"project_configuration"`
}

type relationHolder struct {
	Relation struct {
		Schema string `json:"schema_name"`
		Alias  string `json:"alias"`
	} `json:"node_relation"`
}

func readBuiltTables(targetDir, project string) (builtTables, error) {
	built := builtTables{map[string]schema.Name{}, map[string]schema.Name{}}
	var full manifestRelations
	if err := decodeManifest(filepath.Join(targetDir, fullManifest), &full); err != nil {
		return built, err
	}
	for _, n := range full.Nodes {
		key := strings.ToLower(n.Name)
		if version := strings.Trim(string(n.Version), `"`); version != "" && version != "null" {
			key = versioned(key, version)
		}
		_, isTaken := built.byReference[key]
		if (n.Type == "model" || n.Type == "seed" || n.Type == "snapshot") && (!isTaken || n.Package == project) {
			built.byReference[key] = schema.Name{Schema: n.Schema, Table: n.Alias}
		}
	}
	for _, s := range full.Sources {
		built.byReference[strings.ToLower(s.Source+"."+s.Name)] = schema.Name{Schema: s.Schema, Table: s.Identifier}
	}
	var semantic semanticRelations
	err := decodeManifest(filepath.Join(targetDir, semanticManifest), &semantic)
	for _, holder := range append(semantic.Models, semantic.Configuration.Spines...) {
		name := schema.Name{Schema: holder.Relation.Schema, Table: holder.Relation.Alias}
		alias := strings.ToLower(name.Table)
		if other, isTaken := built.byAlias[alias]; isTaken && other != name {
			name = schema.Name{}
		}
		built.byAlias[alias] = name
	}
	return built, err
}

// decodeManifest streams a manifest, which can be hundreds of megabytes. One that is not there says nothing.
func decodeManifest(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if err := json.UnmarshalRead(file, into, jsontext.AllowInvalidUTF8(true)); err != nil {
		return problem.Place{File: path}.Errorf("cannot be read: %v; run dbt parse to write it again", err)
	}
	return nil
}
