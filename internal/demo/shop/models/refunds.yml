models:
  - name: refunds
    description: One row for each payment back to a customer. An order may have several.
    semantic_model: true
    agg_time_dimension: refund_date
    columns:
      - name: refund_id
        entity: { name: refund, type: primary }
      - name: order_id
        entity: { name: order, type: foreign }
      - name: refund_date
        dimension: time
        granularity: day
      - name: order_date
        dimension: time
        granularity: day
      - name: reason
        dimension: categorical

    metrics:
      - name: refunds
        label: Refunds
        description: Money paid back, tax included, on the day of the refund.
        agg: sum
        expr: amount
        config:
          meta: { format: currency, currency: EUR }

      - name: refunds_by_order_date
        description: Money paid back, on the day of the order that it was for.
        hidden: true
        agg: sum
        expr: amount
        agg_time_dimension: order_date
