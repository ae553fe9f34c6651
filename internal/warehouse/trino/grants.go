package trino

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"regexp"
	"strings"

	"cairn/internal/access"
	"cairn/internal/schema"
)

// rules is a file of Trino's file-based access control. In each list the first rule that matches decides.
type rules struct {
	Catalogs      []rule `json:"catalogs"`
	Schemas       []rule `json:"schemas"`
	Tables        []rule `json:"tables"`
	Queries       []rule `json:"queries"`
	Impersonation []rule `json:"impersonation"`
}

type rule map[string]any

func (e *engine) Grants(schema *schema.Schema, scopes []*access.Scope) (string, error) {
	c, err := e.cluster()
	if err != nil {
		return "", err
	}
	own, catalog := regexp.QuoteMeta(c.user), regexp.QuoteMeta(c.catalog)
	var file rules
	var logins []string
	for _, scope := range scopes {
		login := e.Login(scope.Grant)
		logins = append(logins, login)
		for _, table := range scope.Tables {
			file.Tables = append(file.Tables, c.tableRule(login, table, schema.Find(table.Name)[0]))
		}
	}
	// The closing rules keep any that an administrator adds below from applying to Cairn's users, past or present.
	const anyLogin = "cairn_.*_[0-9a-f]{16}"
	users := strings.Join(append(logins, own), "|")
	file.Catalogs = []rule{{"user": users, "catalog": catalog, "allow": "read-only"}, {"user": anyLogin, "allow": "none"}}
	file.Schemas = []rule{{"user": anyLogin + "|" + own, "owner": false}}
	file.Tables = append(file.Tables,
		rule{"user": own, "catalog": catalog, "privileges": []string{"SELECT", "GRANT_SELECT"}},
		rule{"user": anyLogin, "privileges": []string{}})
	file.Queries = []rule{{"user": anyLogin + "|" + own, "allow": []string{"execute"}}}
	file.Impersonation = []rule{{"original_user": own, "new_user": users}}
	text, err := json.Marshal(file, json.Deterministic(true), jsontext.WithIndent("  "))
	return string(text) + "\n", err
}

func (c *cluster) tableRule(login string, table *access.Table, source *schema.Table) rule {
	r := rule{
		"user": login, "catalog": regexp.QuoteMeta(c.catalog), "privileges": []string{"SELECT"},
		"schema": regexp.QuoteMeta(table.Name.Schema), "table": regexp.QuoteMeta(table.Name.Table),
	}
	applied, columns := expressions(table), []rule{}
	if filter := applied[""]; filter != "" {
		// A condition is over the unfiltered tables, which the url's user reads.
		r["filter"], r["filter_environment"] = filter, rule{"user": c.user}
	}
	for _, column := range source.Columns {
		if _, ok := table.Column(column.Name); !ok {
			columns = append(columns, rule{"name": column.Name, "allow": false})
		} else if mask := applied[column.Name]; mask != "" {
			columns = append(columns, rule{"name": column.Name, "mask": mask})
		}
	}
	r["columns"] = columns
	return r
}
