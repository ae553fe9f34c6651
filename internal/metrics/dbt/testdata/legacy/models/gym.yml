version: 2
models:
  - name: days
    time_spine: { standard_granularity_column: day, custom_granularities: [{ name: term, column_name: term_name }] }
    columns: [{ name: day, granularity: day }]

semantic_models:
  - name: visits
    model: ref('visits')
    defaults: { agg_time_dimension: day }
    entities:
      - { name: visit, type: primary, expr: id }
      - { name: member, type: foreign }
    dimensions:
      - { name: day, type: time, is_partition: true, type_params: { time_granularity: day } }
      - { name: club, type: categorical }
    measures:
      - { name: visits, agg: count, expr: id, create_metric: true }
      - name: minutes
        agg: percentile
        agg_params: { percentile: 0.9, use_discrete_percentile: true }
        non_additive_dimension: { name: day, window_choice: max, window_groupings: [member] }

metrics:
  - name: long_stay
    type: simple
    tags: [core]
    filter: [b]
    time_granularity: month
    type_params:
      measure: { name: minutes, filter: a, join_to_timespine: true, fill_nulls_with: 0 }
  - name: weekly
    type: cumulative
    filter: c
    type_params:
      measure: { name: visits, filter: d }
      window: 7 days
      cumulative_type_params: { period_agg: last }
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
        base_measure: visits
        conversion_measure: { name: visits }
        entity: member
        window: 1 month
        calculation: conversions
        constant_properties: [{ base_property: club, conversion_property: club }]
