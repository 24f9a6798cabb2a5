#!/bin/sh
# A Beam runner starts its workers with flags that name its endpoints. All else is for `weft`.
case " $* " in
  *" --control_endpoint="* | *" --worker_pool "*) exec /opt/apache/beam/boot "$@" ;;
  *) exec weft "$@" ;;
esac
