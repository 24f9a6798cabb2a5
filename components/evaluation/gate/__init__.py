"""The gate's rules and the statistics behind them."""
