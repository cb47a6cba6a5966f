# Writes the Parquet fixtures with pyarrow, so that they do not come from the library that reads them.
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

at = datetime(2026, 9, 24, 10, 15, 0, 123456)
item = pa.struct([("sku", pa.string()), ("sizes", pa.list_(pa.int8()))])
table = pa.table({
    "id": pa.array([2**64 - 1, 2, None], pa.uint64()),
    "amount": pa.array([Decimal("-12.50"), Decimal("0.05"), None], pa.decimal128(9, 2)),
    "wide": pa.array([Decimal("12345678901234567890.123456789"), Decimal(0), None], pa.decimal128(38, 9)),
    "ratio": pa.array([19.99, float("nan"), None], pa.float32()),
    "at": pa.array([at.replace(tzinfo=timezone.utc), None, None], pa.timestamp("us", "UTC")),
    "local": pa.array([at, None, None], pa.timestamp("ns")),
    "day": pa.array([date(2026, 9, 24), None, None]),
    "order": pa.array([{"paid": True, "note": "é\n"}, {"paid": None, "note": None}, None]),
    "items": pa.array([[{"sku": "a", "sizes": [-1, None]}, None, {"sku": "b", "sizes": []}], [], None], pa.list_(item)),
    "tags": pa.array([[(1, "x"), (2, None)], [], None], pa.map_(pa.int32(), pa.string())),
})
pq.write_table(table, "arrow.parquet", row_group_size=2, store_schema=False, write_statistics=False)
pq.write_table(table.select(["id", "amount", "at"]), "int96.parquet", compression="zstd", data_page_version="2.0",
               use_deprecated_int96_timestamps=True, store_decimal_as_integer=True, store_schema=False)
