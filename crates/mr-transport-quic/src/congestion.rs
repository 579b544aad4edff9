//! A congestion controller that tells a full queue from a lossy link.
//!
//! Cubic takes every loss for congestion, so one packet lost in a hundred holds its window to a
//! dozen packets. This controller also watches the round trip, as YeAH-TCP does:
//!
//! - While packets queue, the path is full. It then behaves as TCP does: the window grows by a
//!   packet each round trip, and shrinks on any loss.
//! - While they do not, the window grows as BIC's does, and shrinks only if more than 2% of the
//!   packets are lost. That is BBR's limit, and it protects a switch whose queue is too short to show.
//! - On a long path, such loss must go on for a second round trip. One burst more often means that the
//!   peer waited for a core while its socket overflowed. Meanwhile the window does not grow.
//!
//! quinn paces packets at a little over one window each round trip.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn::congestion::{Controller, ControllerFactory};
use quinn_proto::RttEstimator;

const INITIAL_PACKETS: u64 = 32;
const MIN_PACKETS: u64 = 4;

/// What is left of the window after congestion, as in Cubic.
const BACKOFF_PERCENT: u64 = 70;
/// Congestion shows a round trip late, so the path holds only about this much of the window.
const CAPACITY_PERCENT: u64 = 90;

/// This much of what is acknowledged may be lost in addition.
const TOLERATED_LOSS_PERCENT: u64 = 2;
/// That allowance can be saved up, since losses come in bursts: to this many packets, or this part of
/// the window if that is more.
const ALLOWANCE_PACKETS: u64 = 10;
const ALLOWANCE_DIVISOR: u64 = 4;

/// On a shorter path, a window that shrank for no good reason is soon regained.
const LONG_RTT: Duration = Duration::from_millis(4);
/// After a burst of loss, half a window is watched for more, and at least this many packets.
const WATCHED_PACKETS: u64 = 100;

/// Packets queue if even the quickest of a round is late by both this time and this part of the
/// shortest round trip.
const QUEUE_DELAY: Duration = Duration::from_micros(500);
const QUEUE_DIVISOR: u32 = 4;

/// The shortest round trip is that of this period and the last, as in LEDBAT. Otherwise a path that
/// has become longer would look like a queue for ever. A period is long, because a queue that never
/// empties within two of them passes for a part of the path.
const RTT_PERIOD: Duration = Duration::from_secs(60);

pub(crate) struct LossTolerantFactory;

impl ControllerFactory for LossTolerantFactory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(LossTolerant::new(now, mtu))
    }
}

#[derive(Clone)]
struct LossTolerant {
    packet_bytes: u64,
    window: u64,
    /// What the path held when it was last congested.
    capacity: Option<u64>,
    shortest_rtt: ShortestRtt,
    round: Round,
    /// Whether packets queued throughout the last round.
    is_queueing: bool,
    /// The bytes that may yet be lost, while packets do not queue, before that counts as congestion.
    allowance: u64,
    watch: Option<Watch>,
    /// Packets that were sent before this are lost to congestion that has been answered.
    backed_off_at: Instant,
}

/// The round trip of the path without a queue, as far as that has lately been seen.
#[derive(Clone)]
struct ShortestRtt {
    period_start: Instant,
    in_this_period: Duration,
    in_last_period: Duration,
}

/// One round trip. It ends when a packet that was sent during it is acknowledged.
#[derive(Clone)]
struct Round {
    start: Instant,
    acked_bytes: u64,
    shortest_rtt: Duration,
}

/// The time after a burst of loss, in which more would prove congestion.
#[derive(Clone)]
struct Watch {
    start: Instant,
    /// It ends when this much more of what was sent since has been acknowledged.
    bytes_left: u64,
}

impl ShortestRtt {
    fn new(now: Instant) -> Self {
        Self {
            period_start: now,
            in_this_period: Duration::MAX,
            in_last_period: Duration::MAX,
        }
    }

    fn add(&mut self, now: Instant, rtt: Duration) {
        if now >= self.period_start + RTT_PERIOD {
            self.period_start = now;
            self.in_last_period = self.in_this_period;
            self.in_this_period = Duration::MAX;
        }
        self.in_this_period = self.in_this_period.min(rtt);
    }

    fn get(&self) -> Duration {
        self.in_this_period.min(self.in_last_period)
    }
}

impl Round {
    fn new(start: Instant) -> Self {
        Self {
            start,
            acked_bytes: 0,
            shortest_rtt: Duration::MAX,
        }
    }
}

impl LossTolerant {
    fn new(now: Instant, mtu: u16) -> Self {
        Self {
            packet_bytes: mtu.into(),
            window: INITIAL_PACKETS * u64::from(mtu),
            capacity: None,
            shortest_rtt: ShortestRtt::new(now),
            round: Round::new(now),
            is_queueing: false,
            allowance: ALLOWANCE_PACKETS * u64::from(mtu),
            watch: None,
            backed_off_at: now,
        }
    }

    fn acknowledge(&mut self, now: Instant, sent: Instant, bytes: u64) {
        let rtt = now.saturating_duration_since(sent);
        self.round.shortest_rtt = self.round.shortest_rtt.min(rtt);
        self.round.acked_bytes += bytes;
        let earned = bytes * TOLERATED_LOSS_PERCENT / 100;
        let most = self.base_allowance().max(self.window / ALLOWANCE_DIVISOR);
        self.allowance = most.min(self.allowance + earned);
        if let Some(watch) = &mut self.watch
            && sent > watch.start
        {
            watch.bytes_left = watch.bytes_left.saturating_sub(bytes);
        }
        if sent >= self.round.start {
            self.end_round(now);
        }
    }

    fn end_round(&mut self, now: Instant) {
        let round = std::mem::replace(&mut self.round, Round::new(now));
        self.shortest_rtt.add(now, round.shortest_rtt);
        let path_rtt = self.shortest_rtt.get();
        let delay = round.shortest_rtt - path_rtt;
        self.is_queueing = delay > QUEUE_DELAY.max(path_rtt / QUEUE_DIVISOR);

        self.watch.take_if(|watch| watch.bytes_left == 0);

        // A window that is not used proves nothing. But on a long path the pacer holds it back too,
        // and misses its turns whenever the machine is busy.
        let needed = if self.is_long() {
            self.window / 3
        } else {
            self.window * 2 / 3
        };
        let is_used = round.acked_bytes >= needed;
        if is_used && self.watch.is_none() && round.start > self.backed_off_at {
            self.window += self.growth().max(self.packet_bytes);
        }
    }

    /// The window slows down as it nears the path's last capacity, and speeds up again beyond it.
    fn growth(&self) -> u64 {
        if self.is_queueing {
            return 0;
        }
        match self.capacity {
            None => self.window,
            Some(capacity) => (self.window.abs_diff(capacity) / 2).min(self.window),
        }
    }

    /// Takes a loss while packets do not queue.
    fn weigh_loss(&mut self, now: Instant, sent: Instant, bytes: u64) {
        if self.watch.as_ref().is_some_and(|watch| sent <= watch.start) {
            return;
        }
        if bytes <= self.allowance {
            self.allowance -= bytes;
        } else if self.watch.is_some() || self.capacity.is_none() || !self.is_long() {
            // A window that still doubles may be far too large, so then the first burst counts.
            self.back_off(now);
        } else {
            self.allowance = 0;
            self.watch = Some(Watch {
                start: now,
                bytes_left: (self.window / 2).max(WATCHED_PACKETS * self.packet_bytes),
            });
        }
    }

    fn back_off(&mut self, now: Instant) {
        self.capacity = Some(self.window * CAPACITY_PERCENT / 100);
        self.window = self.min_window().max(self.window * BACKOFF_PERCENT / 100);
        self.allowance = self.base_allowance();
        self.is_queueing = false;
        self.watch = None;
        self.backed_off_at = now;
    }

    fn is_long(&self) -> bool {
        self.shortest_rtt.get() >= LONG_RTT
    }

    fn base_allowance(&self) -> u64 {
        ALLOWANCE_PACKETS * self.packet_bytes
    }

    fn min_window(&self) -> u64 {
        MIN_PACKETS * self.packet_bytes
    }
}

impl Controller for LossTolerant {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, _: bool, _: &RttEstimator) {
        self.acknowledge(now, sent, bytes);
    }

    fn on_congestion_event(
        &mut self,
        now: Instant,
        sent: Instant,
        is_persistent: bool,
        lost_bytes: u64,
    ) {
        if sent > self.backed_off_at {
            // With no loss, this is a router's own word that it is congested (ECN).
            let is_marked = lost_bytes == 0;
            if self.is_queueing || is_marked {
                self.back_off(now);
            } else {
                self.weigh_loss(now, sent, lost_bytes);
            }
        }
        if is_persistent {
            self.window = self.min_window();
        }
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.packet_bytes = mtu.into();
        self.window = self.window.max(self.min_window());
    }

    fn window(&self) -> u64 {
        self.window
    }

    fn initial_window(&self) -> u64 {
        INITIAL_PACKETS * self.packet_bytes
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MTU: u16 = 1000;
    const PACKET: u64 = MTU as u64;
    const RTT: Duration = Duration::from_millis(20);
    /// The packets that the path carries in one round trip.
    const PIPE: u64 = 2000;
    const ROUNDS: u64 = 3000;

    /// A bottleneck, modelled one round trip at a time.
    struct Path {
        queue: u64,
        random_loss: f64,
    }

    /// Each sender's part of the path's rate, and the part of all packets that was lost.
    struct Outcome {
        shares: Vec<f64>,
        loss: f64,
    }

    fn losing(controller: &mut LossTolerant, sent: Instant, packets: u64) {
        controller.on_congestion_event(sent + RTT, sent, false, packets * PACKET);
    }

    /// Runs a sender from each of these rounds on, and measures the second half of the time.
    fn run(path: &Path, first_rounds: &[u64]) -> Outcome {
        let mut random = fastrand::Rng::with_seed(1);
        let mut now = Instant::now();
        let mut senders = vec![LossTolerant::new(now, MTU); first_rounds.len()];
        let mut delivered = vec![0.0; senders.len()];
        let mut lost = 0.0;
        let mut room = 0.0;
        for round in 0..ROUNDS {
            let active = first_rounds.iter().filter(|&&first| first <= round).count();
            let offered: u64 = senders[..active].iter().map(|s| s.window / PACKET).sum();
            let carried = offered.min(PIPE + path.queue);
            let loss = path.random_loss + (offered - carried) as f64 / offered as f64;
            let rtt = RTT.mul_f64(carried.max(PIPE) as f64 / PIPE as f64);
            let sent = now + Duration::from_nanos(1);
            now = sent + rtt;
            let weight = f64::from(round >= ROUNDS / 2);
            room += weight * carried.max(PIPE) as f64;
            for (index, sender) in senders[..active].iter_mut().enumerate() {
                let packets = sender.window / PACKET;
                let dropped = (0..packets).filter(|_| random.f64() < loss).count() as u64;
                if dropped > 0 {
                    sender.on_congestion_event(now, sent, false, dropped * PACKET);
                }
                sender.acknowledge(now, sent, (packets - dropped) * PACKET);
                delivered[index] += weight * (packets - dropped) as f64;
                lost += weight * dropped as f64;
            }
        }
        Outcome {
            shares: delivered.iter().map(|packets| packets / room).collect(),
            loss: lost / (lost + delivered.iter().sum::<f64>()),
        }
    }

    #[test]
    fn it_fills_a_path_and_loses_little() {
        for (queue, random_loss, most_loss) in [
            (PIPE, 0.0, 0.001),
            (PIPE / 50, 0.0, 0.03),
            (PIPE, 0.01, 0.015),
        ] {
            let Outcome { shares, loss } = run(&Path { queue, random_loss }, &[0]);
            assert!(shares[0] > 0.8, "{queue} {random_loss}: {shares:?}");
            assert!(loss < most_loss, "{queue} {random_loss}: {loss}");
        }
    }

    #[test]
    fn a_latecomer_gets_a_share() {
        for queue in [PIPE / 50, PIPE / 2] {
            let path = Path {
                queue,
                random_loss: 0.0,
            };
            let shares = run(&path, &[0, 100]).shares;
            assert!(shares.iter().all(|&share| share > 0.2), "{shares:?}");
        }
    }

    #[test]
    fn one_loss_counts_only_while_packets_queue_and_once_a_round() {
        let start = Instant::now();
        let mut controller = LossTolerant::new(start, MTU);
        let window = controller.window;
        controller.acknowledge(start + RTT, start, PACKET);
        losing(&mut controller, start + RTT, 1);
        assert_eq!(controller.window, window);

        controller.acknowledge(start + 3 * RTT, start + RTT, PACKET);
        losing(&mut controller, start + 2 * RTT, 1);
        losing(&mut controller, start + 2 * RTT, 20);
        assert_eq!(controller.window, window * 7 / 10);
    }

    #[test]
    fn a_burst_of_loss_counts_only_if_the_next_round_has_one_too() {
        let start = Instant::now();
        let mut controller = LossTolerant::new(start, MTU);
        controller.capacity = Some(PIPE * PACKET);
        controller.window = PIPE * PACKET;
        losing(&mut controller, start + RTT, 200);
        losing(&mut controller, start + RTT, 200);
        assert_eq!(controller.window, PIPE * PACKET);

        let mut recovered = controller.clone();
        recovered.acknowledge(start + 4 * RTT, start + 3 * RTT, PIPE * PACKET);
        losing(&mut recovered, start + 5 * RTT, 200);
        assert!(recovered.window >= PIPE * PACKET);

        losing(&mut controller, start + 3 * RTT, 200);
        assert_eq!(controller.window, PIPE * PACKET * 7 / 10);
    }

    #[test]
    fn a_mark_or_a_blackout_always_counts() {
        let start = Instant::now();
        let mut controller = LossTolerant::new(start, MTU);
        let window = controller.window;
        losing(&mut controller, start + RTT, 0);
        assert_eq!(controller.window, window * 7 / 10);
        controller.on_congestion_event(start + 9 * RTT, start + RTT, true, PACKET);
        assert_eq!(controller.window, MIN_PACKETS * PACKET);
    }

    #[test]
    fn a_path_that_gets_longer_passes_for_a_queue_for_two_periods_at_most() {
        let start = Instant::now();
        let mut controller = LossTolerant::new(start, MTU);
        let mut now = start + RTT;
        controller.acknowledge(now, start, PACKET);
        let mut is_queueing_at = |time: Duration| {
            while now < start + time {
                controller.acknowledge(now + 2 * RTT, now, PACKET);
                now += 2 * RTT;
            }
            controller.is_queueing
        };
        assert!(is_queueing_at(RTT_PERIOD + RTT_PERIOD / 2));
        assert!(!is_queueing_at(2 * RTT_PERIOD + 10 * RTT));
    }

    #[test]
    fn an_unused_window_does_not_grow() {
        let start = Instant::now();
        let mut controller = LossTolerant::new(start, MTU);
        for round in 0..100 {
            controller.acknowledge(start + RTT * (round + 1), start + RTT * round, PACKET);
        }
        assert_eq!(controller.window, controller.initial_window());
    }
}
