models:
  - name: orders
    semantic_model: true
    agg_time_dimension: ordered_on
    columns:
      - name: order_id
        entity: {type: primary, name: order}
      - name: ordered_on
        granularity: day
        dimension: time
      - name: region
        dimension: categorical
      - name: country
        dimension: categorical
      - name: status
        dimension: categorical
    metrics:
      - name: revenue
        description: The amount of orders that were not cancelled.
        agg: sum
        expr: amount
        filter: "{{ Dimension('order__status') }} != 'cancelled'"
        config:
          meta: {format: currency, currency: EUR, synonyms: [sales]}
      - name: orders
        description: Orders placed, cancelled ones included.
        agg: count
        expr: order_id

metrics:
  - name: revenue_per_order
    description: Revenue over all orders placed.
    type: ratio
    numerator: revenue
    denominator: orders
