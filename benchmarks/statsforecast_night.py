"""The statsforecast baseline, run in its own virtual environment. Arguments: CSV_PATH JOB_COUNT."""

import sys

import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoARIMA, AutoETS

if __name__ == "__main__":
    forecaster = StatsForecast([AutoETS(), AutoARIMA()], freq=1, n_jobs=int(sys.argv[2]))
    print(forecaster.forecast(df=pd.read_csv(sys.argv[1]), h=63, level=[80, 95]).to_csv())
