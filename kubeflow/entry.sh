#!/bin/sh
# Beam's runners start a worker with `--id` and `--provision_endpoint`, among other flags that differ
# between them, or a pool of workers with `--worker_pool`. All else is for `weft`.
case ${1-} in
  -*)
    for flag; do
      case ${flag%%=*} in
        --provision_endpoint | --control_endpoint | --worker_pool) exec /opt/apache/beam/boot "$@" ;;
      esac
    done
    ;;
esac
exec weft "$@"
