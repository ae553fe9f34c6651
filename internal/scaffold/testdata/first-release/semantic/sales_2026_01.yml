# A first guess, in dbt's format. The assistant chooses by names and descriptions, so make them yours.
semantic_models:
  - name: sales_2026_01
    node_relation: { schema_name: main, alias: sales_2026_01 }
    defaults: { agg_time_dimension: order_date }  # the date behind metric_time

    entities:  # tables join where they share one
      - { name: sales_2026_01, type: primary, expr: order_id }

    dimensions:  # to group and filter by, as sales_2026_01__NAME
      - { name: order_date, type: time, type_params: { time_granularity: day } }
      - { name: customer_id, type: categorical }

    measures:
      - { name: sales_2026_01_count, agg: count, expr: "1" }
      - { name: customer_count, agg: count_distinct, expr: customer_id }
      - { name: total_amount, agg: sum, expr: "\"Amount\"" }

metrics:
  - name: sales_2026_01_count
    label: Sales 2026 01 count
    description: The number of rows in sales_2026_01.
    type: simple
    type_params: { measure: sales_2026_01_count }
  - name: customer_count
    label: Customer count
    description: The number of different values of customer_id in sales_2026_01.
    type: simple
    type_params: { measure: customer_count }
  - name: total_amount
    label: Total amount
    description: The sum of Amount in sales_2026_01.
    type: simple
    type_params: { measure: total_amount }
