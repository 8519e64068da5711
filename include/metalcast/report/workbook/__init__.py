"""The Excel workbook of spend, prices and assumptions."""
