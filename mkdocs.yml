site_name: rljob
site_description: Distributed reinforcement learning as a Kubernetes resource
strict: true
theme:
  name: readthedocs
  # It would load a script from a third party.
  highlightjs: false
extra_css: [assets/manual.css]
hooks: [hack/mkdocs_sources.py]
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            # The source is read and not imported, so the build needs no torch.
            allow_inspection: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_signature_annotations: true
            show_labels: false
            show_source: false
            show_root_toc_entry: false
            filters: ["!^_", "^__call__$"]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - limits.md
  - Tutorials:
      - tutorials/first-job.md
      - tutorials/own-environment.md
      - tutorials/first-cluster-job.md
      - tutorials/from-logs-to-a-server.md
      - tutorials/a-whole-project.md
      - tutorials/a-figure-for-a-paper.md
      - tutorials/improve-a-served-policy.md
  - How-to guides:
      - how-to/choose-an-algorithm.md
      - how-to/size-a-job.md
      - how-to/use-a-policy.md
      - how-to/export-and-serve.md
      - how-to/serve-on-a-cluster.md
      - how-to/learn-from-logs.md
      - how-to/estimate-from-a-log.md
      - how-to/come-from-stable-baselines3.md
      - how-to/resume.md
      - how-to/chain-jobs.md
      - how-to/troubleshoot.md
      - Experiment:
          - how-to/train-from-python.md
          - how-to/schedules-and-callbacks.md
          - how-to/evaluate.md
          - how-to/search.md
          - how-to/search-on-a-cluster.md
          - how-to/population.md
          - how-to/track.md
      - Bring your own task:
          - how-to/connect-a-simulator.md
          - how-to/credentials.md
          - how-to/multi-agent.md
          - how-to/self-play.md
          - how-to/custom-model.md
          - how-to/custom-connector.md
      - Tune and change algorithms:
          - how-to/hard-tasks.md
          - how-to/constraints.md
          - how-to/change-an-algorithm.md
          - how-to/custom-algorithm.md
      - Scale up:
          - how-to/use-a-gpu.md
          - how-to/several-learners.md
          - how-to/actor-groups.md
          - how-to/autoscale.md
      - Work on a cluster:
          - how-to/submit-and-pull.md
          - how-to/bring-your-code.md
          - how-to/configure-a-cluster-job.md
          - how-to/use-a-queue.md
          - how-to/run-a-platform.md
          - how-to/costs.md
          - how-to/monitor.md
          - how-to/alerts.md
  - Concepts:
      - concepts/training.md
      - concepts/compiled-steps.md
      - concepts/policy-lag.md
      - concepts/stopping.md
      - Algorithms:
          - concepts/algorithms/ppo.md
          - concepts/algorithms/impala-and-appo.md
          - concepts/algorithms/dqn.md
          - concepts/algorithms/apex.md
          - concepts/algorithms/r2d2.md
          - concepts/algorithms/sac.md
          - concepts/algorithms/xqc.md
          - concepts/algorithms/ddppo.md
          - concepts/algorithms/bc-and-iql.md
      - concepts/fault-tolerance.md
      - concepts/security.md
      - concepts/architecture.md
      - concepts/code-tour.md
      - concepts/comparison.md
      - concepts/glossary.md
  - Reference:
      - reference/cli.md
      - Manifest fields: reference/fields.md
      - reference/manifest.md
      - reference/environments.md
      - reference/simulator-protocol.md
      - reference/models.md
      - reference/connectors.md
      - reference/algorithm-interface.md
      - reference/run-folder.md
      - reference/metrics.md
      - reference/kubernetes.md
      - reference/chart.md
      - reference/other-libraries.md
      - Python API:
          - Overview: reference/api/index.md
          - reference/api/rljob.md
          - reference/api/policies.md
          - reference/api/algorithms.md
          - reference/api/ppo.md
          - reference/api/sac.md
          - reference/api/dqn.md
          - reference/api/parts.md
          - reference/api/networks.md
          - reference/api/connectors.md
          - reference/api/spaces.md
          - reference/api/envs.md
          - reference/api/world.md
  - Benchmarks:
      - benchmarks/speed.md
      - benchmarks/learning.md
      - benchmarks/features.md
      - benchmarks/offline-and-serving.md
      - benchmarks/cluster.md
