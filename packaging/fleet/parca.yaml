# The scrape_configs of parca.yaml. Repeat the url for each host.
scrape_configs:
  - job_name: profd-cpu
    scrape_interval: 10s
    authorization: &token
      credentials_file: /etc/parca/profd-token
    http_sd_configs: &hosts
      - url: http://web1.example.org:7070/targets
        refresh_interval: 30s
        authorization: *token
    # process_cpu is left as it is by default.
    profiling_config:
      pprof_config:
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}

  # Only the targets whose heap someone has had tracked.
  - job_name: profd-heap
    scrape_interval: 60s
    authorization: *token
    http_sd_configs: *hosts
    relabel_configs:
      - source_labels: [__meta_profd_heap]
        regex: "true"
        action: keep
    profiling_config:
      pprof_config:
        process_cpu: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
