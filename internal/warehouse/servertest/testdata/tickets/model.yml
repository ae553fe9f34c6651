models:
  - name: customers
    semantic_model: true
    columns:
      - { name: id, entity: { type: primary, name: customer } }
      - { name: tier, dimension: categorical }
  - name: tickets
    semantic_model: true
    agg_time_dimension: day
    columns:
      - { name: id, entity: { type: primary, name: ticket } }
      - { name: customer, entity: foreign }
      - { name: day, granularity: day, dimension: time }
      - { name: region, dimension: categorical }
      - { name: priority, dimension: categorical }
    metrics:
      - { name: fees, agg: sum, expr: fee }
      - { name: average_fee, agg: average, expr: fee }
      - { name: urgent_fees, agg: sum, expr: "CASE WHEN priority >= 'medium' THEN fee END" }
      - { name: weight, agg: sum, expr: weight }
      - { name: least_weight, agg: min, expr: weight }
