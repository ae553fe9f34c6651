models:
  - name: orders
    description: One row for each order, cancelled ones included.
    semantic_model: true
    agg_time_dimension: order_date
    columns:
      - name: order_id
        entity: { name: order, type: primary }
      - name: customer_id
        entity: { name: customer, type: foreign }
      - name: order_date
        dimension: time
        granularity: day
      - name: region
        dimension: categorical
        config:
          meta:
            value_synonyms:
              EMEA: [Europe]
              AMER: [Americas]
              APAC: [Asia Pacific]
      - name: country
        dimension: categorical
        config:
          meta:
            synonyms: [market]
            value_synonyms:
              AU: [Australia]
              CA: [Canada]
              DE: [Germany]
              FR: [France]
              GB: [UK, United Kingdom, Britain]
              JP: [Japan]
              MX: [Mexico]
              NZ: [New Zealand]
              SE: [Sweden]
              US: [USA, United States]
      - name: channel
        description: Where the order was placed. It is missing for a few orders.
        dimension: categorical
      - name: status
        dimension: categorical
      - name: is_first_order
        dimension: categorical

    metrics:
      - name: net_revenue
        label: Net revenue
        description: Revenue after discounts and before tax, without cancelled orders. Refunds are not subtracted.
        agg: sum
        expr: net_amount
        filter: &not_cancelled "{{ Dimension('order__status') }} != 'cancelled'"
        config:
          meta: { format: currency, currency: EUR, synonyms: [sales, revenue, turnover] }

      - name: gross_revenue
        label: Gross revenue
        description: What customers paid, tax included, without cancelled orders.
        agg: sum
        expr: gross_amount
        filter: *not_cancelled
        config:
          meta: { format: currency, currency: EUR, synonyms: [takings] }

      - name: orders
        label: Orders
        description: Orders placed, cancelled ones included.
        agg: count
        expr: order_id
        config:
          meta: { format: integer }

      - name: kept_orders
        label: Kept orders
        description: Orders that were not cancelled.
        agg: count
        expr: order_id
        filter: *not_cancelled
        config:
          meta: { format: integer }

      - name: buying_customers
        label: Buying customers
        description: Customers with an order that was not cancelled, each counted once.
        agg: count_distinct
        expr: customer_id
        filter: *not_cancelled
        config:
          meta: { format: integer, synonyms: [buyers, active customers] }

      - name: new_customers
        label: New customers
        description: Customers who placed their first order.
        agg: sum_boolean
        expr: is_first_order
        config:
          meta: { format: integer }
