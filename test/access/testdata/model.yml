# A small shop with a metric of every type.
models:
  - name: customers
    semantic_model: true
    agg_time_dimension: joined
    columns:
      - { name: customer_id, entity: { name: customer, type: primary } }
      - { name: day, granularity: day, dimension: { name: joined, type: time } }
      - { name: segment, dimension: categorical }
      - { name: email, dimension: categorical }
    derived_semantics:
      dimensions:
        - { name: domain, type: categorical, expr: "split_part(email, '@', 2)" }
    metrics:
      - { name: signups, agg: count, expr: customer_id }

  - name: orders
    semantic_model: true
    agg_time_dimension: placed
    columns:
      - { name: order_id, entity: { name: order, type: primary } }
      - { name: customer_id, entity: { name: customer, type: foreign } }
      - { name: day, granularity: day, dimension: { name: placed, type: time } }
      - { name: region, dimension: categorical }
      - { name: channel, dimension: categorical }
      - { name: status, dimension: categorical }
    derived_semantics:
      dimensions:
        - { name: code_number, type: categorical, expr: CAST(code AS INTEGER) }
    metrics:
      - { name: orders, agg: count, expr: order_id }
      - { name: revenue, agg: sum, expr: amount, filter: "{{ Dimension('order__status') }} != 'cancelled'" }
      - { name: buyers, agg: count_distinct, expr: customer_id }
      - { name: returns, agg: sum_boolean, expr: returned }
      - { name: returned_amount, agg: sum, expr: CASE WHEN returned THEN amount ELSE 0 END }
      - { name: average_order, agg: average, expr: amount }
      - { name: smallest_order, agg: min, expr: amount }
      - { name: largest_order, agg: max, expr: amount }
      - { name: median_order, agg: median, expr: amount }
      - { name: large_order, agg: percentile, percentile: 0.9, percentile_type: discrete, expr: amount }
      - { name: filled_orders, agg: count, expr: order_id, join_to_timespine: true, fill_nulls_with: 0 }
      - { name: closing_amount, agg: sum, expr: amount, non_additive_dimension: { name: placed, window_agg: max } }
      - { name: big_spender_orders, agg: count, expr: order_id, filter: "{{ Metric('revenue', group_by=['customer']) }} > 100" }

  - name: lines
    semantic_model: true
    agg_time_dimension: sold
    columns:
      - { name: line_id, entity: { name: line, type: primary } }
      - { name: order_id, entity: { name: order, type: foreign } }
      - { name: product_id, entity: { name: product, type: foreign } }
      - { name: day, granularity: day, dimension: { name: sold, type: time } }
    metrics:
      - { name: units, agg: sum, expr: quantity }
      - { name: kept_units, agg: sum, expr: quantity, filter: "{{ Dimension('order__status') }} != 'cancelled'" }

  - name: refunds
    semantic_model: true
    agg_time_dimension: refunded
    columns:
      - { name: refund_id, entity: { name: refund, type: primary } }
      - { name: order_id, entity: { name: order, type: foreign } }
      - { name: day, granularity: day, dimension: { name: refunded, type: time } }
      - { name: reason, dimension: categorical }
    metrics:
      - { name: refunds, agg: sum, expr: amount }

  - name: products
    semantic_model: true
    columns:
      - { name: product_id, entity: { name: product, type: primary } }
      - { name: category, dimension: categorical }

  - name: spend
    semantic_model: true
    agg_time_dimension: spent
    columns:
      - { name: spend_id, entity: { name: payment, type: primary } }
      - { name: day, granularity: day, dimension: { name: spent, type: time } }
    metrics:
      - { name: spend, agg: sum, expr: amount }

metrics:
  - { name: refund_rate, type: ratio, numerator: refunds, denominator: revenue }
  - { name: return_on_spend, type: ratio, numerator: revenue, denominator: spend }
  - { name: revenue_kept, type: derived, expr: "revenue - coalesce(refunds, 0)", input_metrics: [revenue, refunds] }
  - { name: revenue_before, type: derived, expr: earlier, input_metrics: [{ name: revenue, alias: earlier, offset_window: 1 month }] }
  - { name: running_revenue, type: cumulative, input_metric: revenue }
  - { name: weekly_revenue, type: cumulative, input_metric: revenue, window: 7 days }
  - { name: conversion, type: conversion, base_metric: signups, conversion_metric: buyers, entity: customer, window: 300 days }
  - { name: spender_conversion, type: conversion, base_metric: signups, conversion_metric: big_spender_orders, entity: customer }
