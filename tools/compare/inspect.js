// Asks Node's inspector what holds a process and, if it is running code, where.
// Usage: inspect.js ws://127.0.0.1:PORT/ID
'use strict';
const socket = new WebSocket(process.argv[2]);
const awaited = new Map();
let lastId = 0;

const arrival = (key) => new Promise((resolve) => awaited.set(key, resolve));

function call(method, params) {
  socket.send(JSON.stringify({ id: ++lastId, method, params }));
  return arrival(lastId);
}

socket.onmessage = ({ data }) => {
  const message = JSON.parse(data);
  awaited.get(message.id ?? message.method)?.(message.result ?? message.params);
};

socket.onopen = async () => {
  const expression = 'process.getActiveResourcesInfo().join()';
  console.log('active resources:', (await call('Runtime.evaluate', { expression })).result.value);

  await call('Debugger.enable');
  call('Debugger.pause');
  setTimeout(process.exit, 1000);
  const [frame] = (await arrival('Debugger.paused')).callFrames;
  const locals = await call('Runtime.getProperties', frame.scopeChain[0].object);
  console.log(`paused in ${frame.functionName}, line ${frame.location.lineNumber + 1}`);
  for (const { name, value } of locals.result) {
    console.log(`  ${name} = ${value.description ?? value.value}`);
  }
};
