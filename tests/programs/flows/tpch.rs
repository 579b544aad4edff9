//! Questions 1, 3 and 18 of TPC-H. Sums of money are in whole fractions of a cent, so they are exact.

use std::cmp::Reverse;

use mr::{Ending, Flow};
use serde::{Deserialize, Serialize};

fn hundredths(decimal: f64) -> i64 {
    (decimal * 100.0).round() as i64
}

#[derive(Deserialize)]
struct Priced<'a> {
    l_returnflag: &'a str,
    l_linestatus: &'a str,
    l_quantity: f64,
    l_extendedprice: f64,
    l_discount: f64,
    l_tax: f64,
    l_shipdate: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Totals {
    quantity: i64,
    price: i64,
    discounted: i64,
    charged: i128,
    discount: i64,
    count: i64,
}

impl Totals {
    fn of(item: &Priced<'_>) -> Self {
        let price = hundredths(item.l_extendedprice);
        let discounted = price * (100 - hundredths(item.l_discount));
        Self {
            quantity: hundredths(item.l_quantity),
            price,
            discounted,
            charged: (discounted * (100 + hundredths(item.l_tax))).into(),
            discount: hundredths(item.l_discount),
            count: 1,
        }
    }

    fn add(&mut self, other: Self) {
        self.quantity += other.quantity;
        self.price += other.price;
        self.discounted += other.discounted;
        self.charged += other.charged;
        self.discount += other.discount;
        self.count += other.count;
    }
}

/// The means are in ten-thousandths, rounded down.
pub fn pricing_summary(flow: Flow<'_>) -> Ending<'_> {
    flow.input("lineitem")
        .table::<Priced>()
        .filter(|item| item.l_shipdate <= "1998-09-02")
        .map(|item| ((item.l_returnflag, item.l_linestatus), Totals::of(&item)))
        .reduce_by_key(Totals::add)
        .sort_by(|(flags, _)| *flags)
        .map(|((flag, status), all)| {
            let mean = |sum: i64| 100 * sum / all.count;
            (
                flag,
                status,
                all.quantity,
                all.price,
                all.discounted,
                all.charged,
                mean(all.quantity),
                mean(all.price),
                mean(all.discount),
                all.count,
            )
        })
        .write_csv()
}

#[derive(Deserialize)]
struct Customer<'a> {
    c_custkey: i64,
    c_name: &'a str,
    c_mktsegment: &'a str,
}

#[derive(Deserialize)]
struct Order<'a> {
    o_orderkey: i64,
    o_custkey: i64,
    o_orderdate: &'a str,
    o_shippriority: i32,
    o_totalprice: f64,
}

#[derive(Deserialize)]
struct Shipped<'a> {
    l_orderkey: i64,
    l_extendedprice: f64,
    l_discount: f64,
    l_shipdate: &'a str,
}

pub fn shipping_priority(flow: Flow<'_>) -> Ending<'_> {
    let builders = flow
        .input("customer")
        .table::<Customer>()
        .filter(|customer| customer.c_mktsegment == "BUILDING")
        .map(|customer| customer.c_custkey);
    let orders = flow
        .input("orders")
        .table::<Order>()
        .filter(|order| order.o_orderdate < "1995-03-15")
        .map(|order| {
            (
                order.o_custkey,
                (order.o_orderkey, (order.o_orderdate, order.o_shippriority)),
            )
        })
        .semi_join(builders)
        .map(|(_, order)| order);
    flow.input("lineitem")
        .table::<Shipped>()
        .filter(|item| item.l_shipdate > "1995-03-15")
        .map(|item| {
            (
                item.l_orderkey,
                hundredths(item.l_extendedprice) * (100 - hundredths(item.l_discount)),
            )
        })
        .join(orders)
        .map(|(key, (revenue, (date, priority)))| ((key, date, priority), revenue))
        .reduce_by_key(|total, revenue| *total += revenue)
        .top(10, |&((key, date, _), revenue)| {
            (revenue, Reverse((date, key)))
        })
        .map(|((key, date, priority), revenue)| (key, revenue, date, priority))
        .write_csv()
}

#[derive(Deserialize)]
struct Quantity {
    l_orderkey: i64,
    l_quantity: f64,
}

pub fn large_volume_customers(flow: Flow<'_>) -> Ending<'_> {
    let names = flow
        .input("customer")
        .table::<Customer>()
        .map(|customer| (customer.c_custkey, customer.c_name));
    let orders = flow.input("orders").table::<Order>().map(|order| {
        (
            order.o_orderkey,
            (
                order.o_custkey,
                order.o_orderdate,
                hundredths(order.o_totalprice),
            ),
        )
    });
    let large = flow
        .input("lineitem")
        .table::<Quantity>()
        .map(|item| (item.l_orderkey, hundredths(item.l_quantity)))
        .reduce_by_key(|total, quantity| *total += quantity)
        .filter(|(_, quantity)| *quantity > 30_000);
    orders
        .join(large)
        .map(|(key, ((customer, date, price), quantity))| (customer, (key, date, price, quantity)))
        .join(names)
        .map(|(customer, ((key, date, price, quantity), name))| {
            (name, customer, key, date, price, quantity)
        })
        .top(100, |&(_, _, key, date, price, _)| {
            (price, Reverse((date, key)))
        })
        .write_csv()
}
