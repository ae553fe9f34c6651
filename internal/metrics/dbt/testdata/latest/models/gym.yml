models:
  - name: days
    time_spine: { standard_granularity_column: day, custom_granularities: [{ name: term, column_name: term_name }] }
    columns: [{ name: day, granularity: day }]

  - name: visits
    semantic_model: { enabled: true }
    agg_time_dimension: day
    columns:
      - { name: id, entity: { name: visit, type: primary }, data_tests: [unique] }
      - { name: member, entity: foreign }
      - { name: day, dimension: { type: time, is_partition: true }, granularity: day }
      - { name: minutes }
    derived_semantics:
      dimensions: [{ name: club, type: categorical, expr: club }]
    metrics:
      - { name: visits, agg: count, expr: id }
      - name: long_stay
        agg: percentile
        expr: minutes
        percentile: 0.9
        percentile_type: discrete
        filter: [a, b]
        time_granularity: month
        join_to_timespine: true
        fill_nulls_with: 0
        non_additive_dimension: { name: day, window_agg: max, group_by: [member] }
      - { name: weekly, type: cumulative, filter: c, input_metric: { name: visits, filter: d }, window: 7 days, period_agg: last }

metrics:
  - name: growth
    type: derived
    expr: visits - before
    input_metrics: [visits, { name: visits, alias: before, offset_window: 2 terms }]
  - { name: share, type: ratio, numerator: { name: visits, filter: e }, denominator: visits }
  - name: returns
    type: conversion
    base_metric: visits
    conversion_metric: { name: visits }
    entity: member
    window: 1 month
    calculation: conversions
    constant_properties: [{ base_property: club, conversion_property: club }]
