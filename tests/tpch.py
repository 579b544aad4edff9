"""Generates TPC-H's tables in the current folder, and DuckDB's answers beside them, for tests/it/flows/tpch.rs.

The argument is the scale. Money is in the units of tests/programs/flows/tpch.rs.
"""

import subprocess
import sys
from pathlib import Path

import duckdb

QUESTIONS = {
    "q1": """
        select l_returnflag, l_linestatus, (100 * sum(l_quantity))::hugeint, (100 * sum(l_extendedprice))::hugeint,
            (10000 * sum(l_extendedprice * (1 - l_discount)))::hugeint,
            (1000000 * sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)))::hugeint,
            (10000 * sum(l_quantity))::hugeint // count(*), (10000 * sum(l_extendedprice))::hugeint // count(*),
            (10000 * sum(l_discount))::hugeint // count(*), count(*)
        from 'lineitem.parquet' where l_shipdate <= date '1998-12-01' - interval 90 day
        group by l_returnflag, l_linestatus order by l_returnflag, l_linestatus""",
    "q3": """
        select l_orderkey, (10000 * sum(l_extendedprice * (1 - l_discount)))::hugeint revenue, o_orderdate, o_shippriority
        from 'customer.parquet', 'orders.parquet', 'lineitem.parquet'
        where c_mktsegment = 'BUILDING' and c_custkey = o_custkey and l_orderkey = o_orderkey
            and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
        group by l_orderkey, o_orderdate, o_shippriority order by revenue desc, o_orderdate, l_orderkey limit 10""",
    "q18": """
        select c_name, c_custkey, o_orderkey, o_orderdate, (100 * o_totalprice)::hugeint, (100 * sum(l_quantity))::hugeint
        from 'customer.parquet', 'orders.parquet', 'lineitem.parquet'
        where c_custkey = o_custkey and o_orderkey = l_orderkey and o_orderkey in (
            select l_orderkey from 'lineitem.parquet' group by l_orderkey having sum(l_quantity) > 300)
        group by c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice
        order by o_totalprice desc, o_orderdate, o_orderkey limit 100""",
}

if __name__ == "__main__":
    generator = Path(sys.executable).with_name("tpchgen-cli")
    options = [
        "--scale-factor",
        sys.argv[1],
        "--tables=customer,orders,lineitem",
        "--row-group-bytes=1000000",
    ]
    subprocess.run([generator, "parquet", *options], check=True)
    for name, query in QUESTIONS.items():
        duckdb.sql(f"copy ({query}) to '{name}.csv' (header false, quote '')")
