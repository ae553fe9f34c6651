# A first guess, in dbt's format. The assistant chooses by names and descriptions, so make them yours.
semantic_models:
  - name: ads
    node_relation: { schema_name: main, alias: ads }
    primary_entity: ad  # no column identifies a row

    dimensions:  # to group and filter by, as ad__NAME
      - { name: campaign, type: categorical, expr: "\"Campaign\"" }
      - { name: month, type: categorical, expr: "\"Month\"" }

    measures:
      - { name: ad_count, agg: count, expr: "1" }
      - { name: total_clicks, agg: sum, expr: "\"Clicks\"" }
      - { name: total_cost, agg: sum, expr: "\"Cost\"" }

metrics:
  - name: ad_count
    label: Ad count
    description: The number of rows in ads.
    type: simple
    type_params: { measure: ad_count }
  - name: total_clicks
    label: Total clicks
    description: The sum of Clicks in ads.
    type: simple
    type_params: { measure: total_clicks }
  - name: total_cost
    label: Total cost
    description: The sum of Cost in ads.
    type: simple
    type_params: { measure: total_cost }
