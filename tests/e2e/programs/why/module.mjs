// An ES module that is held open by a timer, and by an await at its top level.
import { setTimeout as sleep } from 'node:timers/promises';

setInterval(function pollQueue() {}, 3600000); // line: pollQueue
setImmediate(() => console.log('{"ready": true}'));
await sleep(7200000); // line: sleep
