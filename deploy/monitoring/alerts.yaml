# Prometheus rules. docs/operations.md lists the metrics.
groups:
  - name: locum
    rules:
      - alert: LocumServiceNotReady
        expr: >-
          sum by (service) (rate(locum_http_request_seconds_count{route="/readyz", status="503"}[2m])) > 0
          unless sum by (service) (rate(locum_http_request_seconds_count{route="/readyz", status="200"}[2m])) > 0
        for: 3m
        labels: {severity: page}
        annotations: {summary: "No replica of {{ $labels.service }} is ready. Run `locum doctor`."}
      - alert: LocumServiceGone
        expr: >-
          count by (service) (locum_http_request_seconds_count offset 1h)
          unless count by (service) (locum_http_request_seconds_count)
        for: 3m
        labels: {severity: page}
        annotations: {summary: "No replica of {{ $labels.service }} answers a scrape."}
      - alert: LocumTurnsFailing
        expr: >-
          sum(rate(locum_turn_seconds_count{status=~"failed|error"}[10m]))
          / sum(rate(locum_turn_seconds_count[10m])) > 0.1
        for: 10m
        labels: {severity: page}
        annotations: {summary: More than one turn in ten fails.}
      - alert: LocumActionUnsettled
        expr: max(locum_approval_unsettled_seconds) > 300
        for: 1m
        labels: {severity: page}
        annotations: {summary: An approved action has no outcome after five minutes. See its specialist's log.}
      - alert: LocumWebhookLate
        expr: max by (webhook) (locum_webhook_delay_seconds) > 900
        for: 1m
        labels: {severity: ticket}
        annotations: {summary: "The webhook {{ $labels.webhook }} has taken no event for 15 minutes. See identity's log."}
      - alert: LocumTurnsQueue
        expr: max(avg_over_time(locum_queue_delay_seconds[5m])) > 0.5
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: Turns wait to start and may soon be refused. Add replicas of the assistant.}
      - alert: LocumAgentFailing
        expr: >-
          sum by (agent) (rate(locum_step_seconds_count{outcome="failed"}[10m]))
          / sum by (agent) (rate(locum_step_seconds_count[10m])) > 0.2
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "More than one call in five to {{ $labels.agent }} fails."}
      - alert: LocumTurnsSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(locum_turn_seconds_bucket[10m]))) > 10
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: One turn in twenty takes over ten seconds.}
      - alert: LocumModelFailing
        expr: >-
          sum by (model) (rate(locum_model_call_seconds_count{status=~"upstream_.*|internal"}[10m]))
          / sum by (model) (rate(locum_model_call_seconds_count[10m])) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "More than one call in ten to the model {{ $labels.model }} fails."}
      - alert: LocumShedding
        expr: sum by (service) (rate(locum_http_request_seconds_count{status="429"}[5m])) > 1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.service }} keeps turning requests away. Add replicas, or look for one busy client."}
      - alert: LocumTokensRefused
        expr: sum(rate(locum_token_requests_total{result=~"refused|unauthenticated"}[5m])) > 1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Identity keeps refusing tokens: a wrong secret, or an agent that asks for more than it may."}
