# Metrics that are built from other metrics.
metrics:
  - name: average_order_value
    label: Average order value
    description: Net revenue for each order that was not cancelled.
    type: ratio
    numerator: net_revenue
    denominator: kept_orders
    config:
      meta: { format: currency, currency: EUR, synonyms: [AOV, basket value] }

  - name: units_per_order
    label: Units per order
    description: Items in each order that was not cancelled.
    type: ratio
    numerator: units_sold
    denominator: kept_orders
    config:
      meta: { format: decimal, synonyms: [basket size] }

  - name: refund_rate
    label: Refund rate
    description: Money refunded on the period's orders, as a part of their gross revenue.
    type: ratio
    numerator: refunds_by_order_date
    denominator: gross_revenue
    config:
      meta:
        format: percent
        synonyms: [return rate]
        caveat: Refunds follow an order by up to four weeks, so the rate of the newest orders can still rise.

  - name: margin_rate
    label: Margin rate
    description: Margin as a part of net revenue.
    type: ratio
    numerator: margin
    denominator: line_revenue
    config:
      meta: { format: percent }

  - name: cancellation_rate
    label: Cancellation rate
    description: The part of the orders placed that was cancelled.
    type: derived
    expr: (orders - kept_orders) / orders
    input_metrics: [orders, kept_orders]
    config:
      meta: { format: percent }

  - name: trailing_30_day_revenue
    label: Trailing 30-day revenue
    description: Net revenue of the 30 days up to each day, or up to the last day of a longer period.
    type: cumulative
    input_metric: net_revenue
    window: 30 days
    period_agg: last
    config:
      meta: { format: currency, currency: EUR }

  - name: signup_conversion_rate
    label: Sign-up conversion
    description: The part of the period's sign-ups that ordered within 30 days.
    type: conversion
    base_metric: signups
    conversion_metric: buying_customers
    entity: customer
    window: 30 days
    config:
      meta:
        format: percent
        caveat: The newest sign-ups have not had their full 30 days.
