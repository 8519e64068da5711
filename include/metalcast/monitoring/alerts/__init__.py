"""Alert conditions, messages and delivery: one alert when a fault begins, one when it ends."""
