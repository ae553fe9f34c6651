models:
  - name: customers
    description: One row for each account, whether or not it has ordered.
    semantic_model: true
    agg_time_dimension: signup_date
    columns:
      - name: customer_id
        entity: { name: customer, type: primary }
      - name: signup_date
        dimension: time
        granularity: day
      - name: segment
        description: The customer's main pursuit, if they gave one.
        dimension: categorical
      - name: customer_name
        dimension: categorical
      - name: email
        dimension: categorical
      - name: region
        dimension: { name: home_region, type: categorical }

    metrics:
      - name: signups
        label: Sign-ups
        description: Accounts opened.
        agg: count
        expr: customer_id
        config:
          meta: { format: integer, synonyms: [registrations] }
