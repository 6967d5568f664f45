# Works as it is for any scrape job with "tskstream" in its name. The chart narrows it to a release.
groups:
  - name: tskstream
    rules:
      - alert: TskstreamDown
        expr: |
          sum by (namespace, job) (up{job=~".*tskstream.*"}) == 0
          or absent(up{job=~".*tskstream.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is running.
          description: The last line of a worker's log says why it stopped.

      - alert: TskstreamNotReady
        expr: avg_over_time(tskstream_ready{job=~".*tskstream.*"}[5m]) < 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker has been unready for most of the last 5 minutes.
          description: It is recovering, or making no progress. Its log says what it is waiting for.

      - alert: TskstreamBehind
        expr: |
          sum by (namespace, job, topic) (tskstream_lag{job=~".*tskstream.*"}) > 1000
          unless
            sum by (namespace, job, topic) (tskstream_lag{job=~".*tskstream.*"})
            < 300 * sum by (namespace, job, topic) (rate(tskstream_messages_total{job=~".*tskstream.*"}[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An input has over 1,000 unread messages, and over 5 minutes of work.
          description: Add workers, up to the number of partitions. A shared model learns on only one.

      - alert: TskstreamPerformanceDrift
        expr: |
          sum by (namespace, job) (
            increase(tskstream_alerts_total{job=~".*tskstream.*", kind="performance", status="firing"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: The model's error rose in the last 15 minutes.
          description: The message on the drift topic names the classes.

      - alert: TskstreamDataDrift
        expr: |
          sum by (namespace, job) (
            increase(tskstream_alerts_total{job=~".*tskstream.*", kind="data", status="firing"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: The inputs moved in the last 15 minutes.
          description: The message on the drift topic names the features.

      - alert: TskstreamDeadLetters
        expr: |
          sum by (namespace, job) (rate(tskstream_dead_letters_total{job=~".*tskstream.*"}[5m]))
          > 0.01 * sum by (namespace, job) (rate(tskstream_messages_total{job=~".*tskstream.*"}[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the messages are refused.
          description: The headers of each dead letter say why. Mend the producer, and replay them.

      - alert: TskstreamCheckpointOld
        expr: tskstream_checkpoint_age_seconds{job=~".*tskstream.*"} > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A change has had no checkpoint for 15 minutes.
          description: Mend the store before the changelog's retention runs out.

      - alert: TskstreamModelStale
        expr: tskstream_model_staleness_seconds{job=~".*tskstream.*"} > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The model takes over 30 seconds to reach a worker.
          description: Look for an overloaded worker or broker, or for clocks that disagree.

      - alert: TskstreamJoinFull
        expr: |
          sum by (namespace, job) (
            increase(tskstream_joins_total{job=~".*tskstream.*", outcome=~"evicted|label_evicted"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Events or labels were dropped from the join before their time.
          description: Raise join.max_events or join.max_early_labels, and the memory with them.

      - alert: TskstreamPositiveLabelUnknown
        expr: max by (namespace, job) (tskstream_positive_label_known{job=~".*tskstream.*"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No label so far has been positive_label, so threshold has no effect.
          description: The learner's log lists the classes. Correct positive_label, unless its class has yet to come.

      - alert: TskstreamCommitsFailing
        expr: increase(tskstream_aborted_transactions_total{job=~".*tskstream.*"}[15m]) > 10
        labels: {severity: warning}
        annotations:
          summary: A worker had to redo over 10 transactions in 15 minutes.
          description: Look for a slow broker, or for workers that keep joining and leaving.
