project_configuration:
  time_spine_table_configurations:
    - { location: db.gym.days, column_name: day, grain: DAY }
  time_spines:
    - node_relation: { schema_name: gym, alias: days }
      primary_column: { name: day, time_granularity: day }
      custom_granularities: [{ name: term, column_name: term_name }]
---
semantic_model:
  name: Visits
  node_relation: { schema_name: gym, alias: visits }
  defaults: { agg_time_dimension: day }
  entities:
    - { name: visit, type: PRIMARY, expr: id }
    - { name: member, type: foreign }
  dimensions:
    - { name: day, type: time, is_partition: true, type_params: { time_granularity: day } }
    - { name: club, type: categorical }
---
metric:
  name: visits
  type: SIMPLE
  type_params:
    expr: id
    metric_aggregation_params: { semantic_model: visits, agg: count }
---
metric:
  name: long_stay
  type: simple
  filter: { where_filters: [{ where_sql_template: a }, { where_sql_template: b }] }
  time_granularity: month
  type_params:
    expr: minutes
    join_to_timespine: true
    fill_nulls_with: 0
    metric_aggregation_params:
      semantic_model: visits
      agg: percentile
      agg_params: { percentile: 0.9, use_discrete_percentile: true }
      non_additive_dimension: { name: day, window_choice: max, window_groupings: [member] }
---
metrics:
  - name: weekly
    type: cumulative
    filter: c
    type_params:
      cumulative_type_params: { metric: { name: visits, filter: d }, window: 7 days, period_agg: last }
  - name: growth
    type: derived
    type_params:
      expr: visits - before
      metrics: [visits, { name: visits, alias: before, offset_window: 2 terms }]
  - name: share
    type: ratio
    type_params: { numerator: { name: visits, filter: e }, denominator: visits }
  - name: returns
    type: conversion
    type_params:
      conversion_type_params:
        base_metric: visits
        conversion_metric: visits
        entity: member
        window: 1 month
        calculation: conversions
        constant_properties: [{ base_property: club, conversion_property: club }]
