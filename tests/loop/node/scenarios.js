// Well-known puzzles about the order of Node's callbacks. test_order.py explains each, and
// scenarios.c has the same on libloop.
'use strict';

const { fork, spawn } = require('child_process');
const fs = require('fs');
const net = require('net');
const { isMainThread, parentPort, Worker } = require('worker_threads');

const say = (word) => fs.writeSync(1, `${word}\n`);
const saying = (word) => () => say(word);

function compute(ms) {
    const end = performance.now() + ms;
    while (performance.now() < end);
}

// Calls the handler from a data callback, with the socket that sent the data.
function onRequest(handler) {
    const server = net.createServer((socket) => {
        server.close();
        socket.unref().on('data', (data) => handler(String(data), client));
        socket.once('data', () => client.unref());
    }).listen('socket');
    const client = net.connect('socket');
    client.write('request');
}

function race(ms) {
    setTimeout(saying('timeout'), 0);
    setImmediate(saying('immediate'));
    compute(ms);
}

function purchase(schedule) {
    let cancelled = false;
    onRequest((data, client) => {
        if (data === 'cancel') {
            cancelled = true;
            say('cancel');
            return;
        }
        schedule([
            () => { say('reserve'); client.write('cancel'); },
            () => cancelled || say('charge'),
            () => { cancelled || say('confirm'); setImmediate(() => {}); },
        ]);
    });
}

function chain([step, ...rest]) {
    if (step) setImmediate(() => { step(); chain(rest); });
}

function settle(watchdogMs) {
    setTimeout(saying('warning'), watchdogMs).unref();
    setTimeout(saying('settled'), 100);
}

function acceptOne(server) {
    server.on('connection', (socket) => {
        socket.end('served-by-child');
        server.close();
    });
}

function askOnce(server) {
    net.connect(server.address().port, '127.0.0.1').on('data', say);
    server.close();
}

const scenarios = {
    autosave: () => onRequest(() => {
        setTimeout(saying('flush'), 0);
        setImmediate(() => { say('ack'); setImmediate(saying('receipt')); });
        compute(20);
    }),
    ack_by_phase: () => onRequest(() => race(0)),
    ack_by_dependency: () => onRequest(() => fs.writeFile('draft', 'text', () => {
        say(fs.readFileSync('draft'));
        say('ack');
    })),
    race_in_main: () => race(3),
    race_in_immediate: () => setImmediate(race, 3),
    race_in_file_callback: () => fs.stat('.', () => race(3)),
    chat() {
        let handled = 0;
        const server = net.createServer((socket) => socket.on('data', () => {
            if (isMainThread && ++handled === 100) {
                say(handled);
                server.close();
            }
        })).listen('socket');
        const clients = Array.from({ length: 100 }, () => net.connect('socket'));
        setTimeout(() => clients.forEach((client) => client.end('hello')), 50);
    },
    request_while_idle() {
        const digest = setTimeout(saying('digest'), 600000);
        spawn('sh', ['-c', 'sleep 0.1; printf request']).stdout.on('data', (data) => {
            say(data);
            clearTimeout(digest);
        });
    },
    watchdog_in_time: () => settle(600000),
    watchdog_overrun: () => settle(10),
    purchase_queued: () => purchase((steps) => steps.forEach((step) => setImmediate(step))),
    purchase_chained: () => purchase(chain),
    recorder() {
        let live = false;
        let checks = 0;
        onRequest((data, client) => {
            live = data === 'live';
            if (live) return;
            setImmediate(function check() {
                if (live) return say(`recording-after-${checks}-checks`);
                if (++checks === 1000) client.write('live');
                setImmediate(check);
            });
        });
    },
    close_after_check: () => onRequest((data, client) => {
        client.destroy().on('close', saying('close'));
        setImmediate(saying('immediate'));
        process.nextTick(saying('tick'));
    }),
    drain_between_timers() {
        setTimeout(() => {
            say('first');
            queueMicrotask(saying('microtask'));
            process.nextTick(saying('tick'));
        }, 1);
        setTimeout(saying('second'), 1);
        compute(3);
    },
    exit_hooks() {
        process.once('exit', saying('exit'));
        process.once('beforeExit', () => {
            say('before-exit');
            setTimeout(saying('timeout'), 1);
            process.once('beforeExit', saying('before-exit'));
        });
    },
    worker() {
        new Worker(__filename).on('message', say).on('exit', saying('exit')).postMessage('echo');
    },
    inherited_listener() {
        const server = net.createServer().listen(0, '127.0.0.1', () => {
            spawn(process.execPath, [__filename, 'serve_inherited'], { stdio: [0, 1, 2, server._handle.fd] });
            askOnce(server);
        });
    },
    serve_inherited: () => acceptOne(net.createServer().listen({ fd: 3 })),
    sent_listener() {
        const server = net.createServer().listen(0, '127.0.0.1', () => {
            fork(__filename, ['serve_sent']).send('listener', server, () => askOnce(server));
        });
    },
    serve_sent: () => process.once('message', (message, server) => acceptOne(server)),
};

if (isMainThread) scenarios[process.argv[2]]();
else parentPort.once('message', (message) => parentPort.postMessage(message));
