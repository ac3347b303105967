# Prometheus alert rules for Palate. They expect the workers to be scraped by a job named "palate".
groups:
  - name: palate
    rules:
      - alert: PalateWorkerDown
        expr: up{job="palate"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The worker at {{ $labels.instance }} does not answer."
          description: Restart it. If /health/live answers, check the token that Prometheus sends.

      - alert: PalateHasNoWorkers
        expr: absent(up{job="palate"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Prometheus knows of no worker.
          description: Start one, or check that the scrape job is named "palate".

      - alert: PalateWorkerNotReady
        expr: palate_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The worker at {{ $labels.instance }} is not ready."
          description: >-
            It is loading, or waiting for Kafka or Redis, and its log says which.
            Do not restart it: it resumes by itself.

      - alert: PalateLagRising
        # Summed first, since lag moves from worker to worker with the partitions.
        expr: >-
          sum by (job, group) (palate_lag_records) > 1000
          and deriv((sum by (job, group) (palate_lag_records))[10m:1m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} is {{ $value | humanize }} records behind, and falling further."
          description: Add workers.

      - alert: PalateDeadLetters
        # A series starts at its first dead letter, which increase() alone would miss.
        expr: >-
          increase(palate_dead_letters_total[15m]) > 0
          or (palate_dead_letters_total > 0 unless palate_dead_letters_total offset 15m)
        labels: { severity: warning }
        annotations:
          summary: "Records on {{ $labels.topic }} are being refused as {{ $labels.reason }}."
          description: A producer breaks the contract. `palate dead-letters list` shows how.

      - alert: PalateLostEvents
        expr: palate_lost_log_records_total > 0
        labels: { severity: critical }
        annotations:
          summary: Redis lost events that Kafka no longer had.
          description: >-
            Some profiles lack part of their history. Restore a backup of Redis if you have one.
            The alert ends when the worker is restarted.
