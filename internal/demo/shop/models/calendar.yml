models:
  - name: calendar
    description: One row for each day. Fiscal year 2026 runs from 1 February 2025 to 31 January 2026.
    time_spine:
      standard_granularity_column: date_day
      custom_granularities:
        - name: fiscal_year
        - name: fiscal_quarter
    columns:
      - name: date_day
        granularity: day
