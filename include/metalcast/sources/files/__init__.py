"""Read daily prices from user-supplied CSV, TSV, JSON and Excel files.

The steps are: `sheets` (bytes to cells), `table` (header, date column and price column),
`data_rows` (rows with a price), `dates` and `timestamps` (trading days), and `numbers` (prices).
`reader.read_price_file` runs them in that order.
"""
