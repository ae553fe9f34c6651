package project

import (
	"context"
	"strings"

	"cairn/internal/access"
	"cairn/internal/auth"
	"cairn/internal/metrics"
	"cairn/internal/problem"
	"cairn/internal/warehouse"
)

// Report is what cairn check shows of a project.
type Report struct {
	Metrics []string
	// Catalog says how the product file was read.
	Catalog string
	Roles   []RoleReport
	// Compared lists the tables of a server whose copies were found to agree with it.
	Compared []warehouse.TableReport
}

// RoleReport is what one role sees.
type RoleReport struct {
	*access.Grant
	Description string
	// Needs lists the attributes that the role's callers must have.
	Needs []string
	metrics.RoleSummary
	// Products says what the role sees of the catalog.
	Products string
	// Personal lists the columns that it reads and that look like personal data.
	Personal []string
}

// Check validates everything against the data, and reports every problem together.
func (p *Project) Check(ctx context.Context) (*Report, error) {
	s := p.Acquire()
	defer s.Release()
	if s.err != nil {
		return nil, s.err
	}
	current, rules := s.parts, s.rules
	report, grants := &Report{}, rules.Samples()
	var problems problem.List
	problems.Add(problem.Place{}, auth.Check(current.config, rules))
	sights := make([]metrics.RoleSummary, len(grants))
	var err error
	if s.copiesServer() {
		if report.Compared, err = s.refresh(ctx, warehouse.RefreshOptions{Compare: true}); err != nil {
			return nil, err
		}
	}
	if current.metrics != nil {
		var seen []metrics.RoleSummary
		report.Metrics, seen, err = current.metrics.Check(ctx, rules, grants)
		problems.Add(problem.Place{}, err)
		if err != nil && s.copiesServer() && strings.Contains(err.Error(), " does not run: ") {
			problems.Addf(current.config.File.At("warehouse"), "row filters, metric filters and derived expressions run on the copy, "+
				"in DuckDB; write them in its SQL, or move what only the warehouse can compute into a dimension or a view")
		}
		copy(sights, seen)
		if err == nil {
			problems.Add(problem.Place{}, rules.CheckMetrics(report.Metrics))
		}
		if err == nil && current.store.Traits().FullScopes {
			problems.Add(problem.Place{}, s.checkLogins(ctx))
		}
	}
	products, err := current.catalog.Get()
	problems.Add(problem.Place{}, err)
	if products.Catalog != nil {
		report.Catalog, err = products.Describe()
		problems.Add(problem.Place{}, err)
	}
	for i, grant := range grants {
		role := RoleReport{Grant: grant, RoleSummary: sights[i]}
		role.Description, role.Needs = rules.Describe(grant.Role)
		if products.Catalog != nil {
			role.Products, err = products.Check(grant.Catalog)
			problems.Add(problem.Place{}, err)
		}
		report.Roles = append(report.Roles, role)
	}
	if len(problems) == 0 && current.metrics != nil {
		problems.Add(problem.Place{}, p.findPersonalData(ctx, rules, report.Roles))
	}
	return report, problems.Err()
}

// Products lists the SKUs and the fields that a grant sees, in a project with a catalog.
func (p *Project) Products(grant *access.Grant) (skus, fields []string, err error) {
	s := p.Acquire()
	defer s.Release()
	products, err := s.parts.catalog.Get()
	if err != nil {
		return nil, nil, err
	}
	return products.Visible(grant.Catalog)
}
