models:
  - name: order_lines
    description: One row for each line of an order.
    semantic_model: true
    agg_time_dimension: order_date
    columns:
      - name: order_line_id
        entity: { name: order_line, type: primary }
      - name: order_id
        entity: { name: order, type: foreign }
      - name: product_id
        entity: { name: product, type: foreign }
      - name: order_date
        dimension: time
        granularity: day

    metrics:
      - name: line_revenue
        label: Line revenue
        description: Net revenue counted line by line, so that it can be split by product.
        agg: sum
        expr: net_amount
        filter: &not_cancelled "{{ Dimension('order__status') }} != 'cancelled'"
        config:
          meta: { format: currency, currency: EUR, synonyms: [product sales] }

      - name: units_sold
        label: Units sold
        description: Items sold, without cancelled orders.
        agg: sum
        expr: quantity
        filter: *not_cancelled
        config:
          meta: { format: integer, synonyms: [volume] }

      - name: margin
        label: Margin
        description: Net revenue less the cost of the goods, before shipping and refunds.
        agg: sum
        expr: net_amount - cost
        filter: *not_cancelled
        config:
          meta: { format: currency, currency: EUR, synonyms: [gross profit] }

      - name: discount
        label: Discount
        description: Money taken off list prices, without cancelled orders.
        agg: sum
        filter: *not_cancelled
        config:
          meta: { format: currency, currency: EUR, synonyms: [markdowns] }
