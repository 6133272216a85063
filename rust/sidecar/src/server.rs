//! Starting, accepting connections, and stopping.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::budget::Budget;
use crate::cache::CachedPolicy;
use crate::policy::Policy;
use crate::report::Reporter;
use crate::settings::Settings;
use crate::upstream::{Connector, Sender, Upstreams};
use crate::worker::{LAST_WRITES, Shared, Worker};
use crate::{client, exchange};

const BACKLOG: u32 = 4096;
/// A hook that is running takes a thread. With tokio's default of 512, that many slow hooks would stall the worker.
const MAX_BLOCKED_THREADS: usize = 1 << 14;
/// The pause after a failed accept, which mostly means that the process is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A running sidecar.
pub struct Server {
    shared: Arc<Shared>,
    runtimes: Vec<Runtime>,
    address: SocketAddr,
}

impl Server {
    /// Starts serving on threads of its own. The error says, for the operator, which setting is wrong.
    pub fn start(settings: &Settings, policy: Box<dyn Policy>) -> Result<Self, String> {
        #[cfg(target_os = "linux")]
        crate::allocator::switch_on();
        let upstreams = Upstreams::new(&settings.upstreams)?;
        let connector = Connector::new(upstreams.use_tls(), settings.proxy.as_deref(), settings.timeout)?;
        let shared = Arc::new(Shared {
            upstreams,
            policy: CachedPolicy::new(policy),
            reporter: Reporter::new(settings.capture.as_deref())?,
            budget: Budget::new(settings.body_bytes),
            large_rewrites: Semaphore::new(1),
            timeout: settings.timeout,
            live: settings.live,
            tasks: Default::default(),
            draining: Default::default(),
            deadline: Default::default(),
        });
        let runtimes = (0..settings.workers.max(1)).map(|_| new_runtime()).collect::<io::Result<Vec<_>>>();
        let runtimes = runtimes.map_err(|error| format!("can't start the workers: {error}"))?;
        let workers = runtimes.iter().map(|runtime| {
            let worker = Worker {
                shared: shared.clone(),
                sender: Sender::new(connector.clone(), settings.timeout),
                websocket_sender: Sender::new(connector.http1_only(), settings.timeout),
            };
            (runtime.handle().clone(), Arc::new(worker))
        });
        let (listener, address) = runtimes[0]
            .block_on(async { listen(&settings.host, settings.port) })
            .map_err(|error| format!("can't listen on {}:{}: {error}", settings.host, settings.port))?;
        shared.tasks.spawn_on(accept(shared.clone(), listener, workers.collect()), runtimes[0].handle());
        shared.tasks.close();
        Ok(Self { shared, runtimes, address })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Stops taking requests, and waits up to `wait` for the open ones. True once they have all ended.
    pub fn drain(&self, wait: Duration) -> bool {
        self.shared.draining.cancel();
        self.runtimes[0].block_on(async { timeout(wait, self.shared.tasks.wait()).await.is_ok() })
    }

    /// Ends what is still open with an error, and stops the threads.
    pub fn stop(self) {
        self.shared.deadline.cancel();
        self.drain(2 * LAST_WRITES);
        self.shared.reporter.flush();
        // A hook that never returns must not keep the process alive.
        self.runtimes.into_iter().for_each(Runtime::shutdown_background);
    }
}

/// One thread, but of tokio's multi-threaded kind: only that has `block_in_place`, which hands the other tasks to a
/// new thread while a hook or a large rewrite runs.
fn new_runtime() -> io::Result<Runtime> {
    Builder::new_multi_thread()
        .worker_threads(1)
        .max_blocking_threads(MAX_BLOCKED_THREADS)
        .thread_name("toolwire")
        .enable_all()
        .build()
}

fn listen(host: &str, port: u16) -> io::Result<(TcpListener, SocketAddr)> {
    // For a name such as localhost, IPv4 comes first: clients that find both addresses try both, and others only that.
    let address = (host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    #[cfg(unix)]
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

/// Hands connections to the workers in turn.
async fn accept(shared: Arc<Shared>, listener: TcpListener, workers: Vec<(Handle, Arc<Worker>)>) {
    let mut turns = workers.iter().cycle();
    let mut serve = |tcp: std::net::TcpStream| {
        let Some((runtime, worker)) = turns.next() else { return };
        let _inside = runtime.enter();
        if let Ok(tcp) = tcp.set_nonblocking(true).and_then(|()| TcpStream::from_std(tcp)) {
            shared.tasks.spawn(client::serve(worker.clone(), tcp, exchange::run));
        }
    };
    while let Some(accepted) = shared.draining.run_until_cancelled(listener.accept()).await {
        match accepted.and_then(|(tcp, _)| tcp.into_std()) {
            Ok(tcp) => serve(tcp),
            Err(_) => sleep(ACCEPT_PAUSE).await,
        }
    }
    // Closing the listener resets the connections in its queue, whose clients may have sent their requests.
    if let Ok(listener) = listener.into_std() {
        listener.incoming().map_while(Result::ok).take(BACKLOG as usize).for_each(serve);
    }
}
