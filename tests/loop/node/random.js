// Random programs of ticks, microtasks, immediates and timers. random.c must print the same.
'use strict';

const TASKS_PER_PROGRAM = 60;
const PROGRAMS_AT_ONCE = 25;
const KINDS = ['tick', 'microtask', 'immediate', 'timer'];

const programCount = Number(process.argv[2]);
const lines = [];
let programsStarted = 0;
let waitingTasks = 0;

function pick(program, choices) {
    program.seed = (Math.imul(program.seed, 1664525) + 1013904223) >>> 0;
    return (program.seed >>> 16) % choices;
}

function queue(program, kind) {
    const task = { kind, number: program.tasks.length, waiting: true };
    const run = () => {
        task.waiting = false;
        waitingTasks--;
        lines.push(`${program.number} ${kind} ${task.number}`);
        act(program, pick(program, 4));
    };
    program.tasks.push(task);
    waitingTasks++;
    if (kind === 'tick') process.nextTick(run);
    else if (kind === 'microtask') queueMicrotask(run);
    else if (kind === 'immediate') task.cancel = clearImmediate.bind(null, setImmediate(run));
    else task.cancel = clearTimeout.bind(null, setTimeout(run, 1));
}

function cancelRecent(program) {
    const task = program.tasks[program.tasks.length - 1 - pick(program, 8)];
    if (task && task.waiting && task.cancel) {
        task.cancel();
        task.waiting = false;
        waitingTasks--;
    }
}

function act(program, count) {
    for (; count > 0; count--) {
        const choice = pick(program, KINDS.length + 1);
        if (choice === KINDS.length) cancelRecent(program);
        else if (program.tasks.length < TASKS_PER_PROGRAM) queue(program, KINDS[choice]);
    }
}

// The closing phase comes just before timers. Time spent there makes all of them due.
function outlastTimers() {
    // Before libuv 1.48, a setTimeout in the ticks that follow the last timer can move the clock
    // on, and so start the timers phase again. With this timer last, no ticks follow.
    setTimeout(() => {}, 1);
    const end = performance.now() + 3;
    while (performance.now() < end);
}

function round() {
    lines.push('round');
    if (waitingTasks === 0) {
        if (programsStarted === programCount) {
            console.log(lines.join('\n'));
            return;
        }
        for (let i = 0; i < PROGRAMS_AT_ONCE && programsStarted < programCount; i++) {
            const number = programsStarted++;
            act({ number, seed: Math.imul(number, 2654435761) >>> 0, tasks: [] }, 5);
        }
    }
    new MessageChannel().port1.close(outlastTimers);
    setImmediate(round);
}

setImmediate(round);
