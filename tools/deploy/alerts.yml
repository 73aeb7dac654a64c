groups:
  - name: loopsnoop
    rules:
      - alert: EventLoopFrozen
        expr: loopsnoop_open_stretch_seconds > 5
        labels:
          severity: critical
        annotations:
          summary: >-
            A loop of {{ $labels.process }} on {{ $labels.instance }} has not polled for
            {{ $value | humanizeDuration }}
          description: loopsnoop's log on that host has the stack.

      - alert: EventLoopLagging
        expr: >-
          histogram_quantile(0.99, sum by (process, unit, le)
            (rate(loopsnoop_lag_seconds_bucket{loop="main"}[5m]))) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The p99 lag of {{ $labels.process }} is {{ $value | humanizeDuration }}
          description: loopsnoop's logs name the code behind each stall.

      - alert: EventLoopSaturated
        expr: >-
          rate(loopsnoop_utilized_seconds_total{loop="main"}[5m])
            / rate(loopsnoop_lag_seconds_count{loop="main"}[5m]) > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} on {{ $labels.instance }} is busy for
            {{ $value | humanizePercentage }} of the time
          description: loopsnoop flame shows where the time goes.

      - alert: ThreadPoolQueueing
        expr: >-
          histogram_quantile(0.99, sum by (process, unit, le)
            (rate(loopsnoop_pool_wait_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pool jobs of {{ $labels.process }} wait {{ $value | humanizeDuration }} at p99
          description: loopsnoop's logs name the jobs that fill the pool.

      - alert: LoopsnoopIncomplete
        expr: loopsnoop_unwatched_loops > 0 or rate(loopsnoop_lost_events_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: loopsnoop on {{ $labels.instance }} is missing loops or events
          description: Divide the host's processes among several collectors, with --cgroup.
