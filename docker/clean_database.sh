#!/bin/sh
# Once a day, deletes Airflow's records of runs, tasks and events older than operation.keep_days.
set -eu
while true; do
    days=$(python -c 'from metalcast.settings import load_settings as s; print(s().operation.keep_days)')
    airflow db clean --clean-before-timestamp "$(date --utc --date "$days days ago" --iso-8601)" \
        --skip-archive --error-on-cleanup-failure --yes
    sleep 86400
done
