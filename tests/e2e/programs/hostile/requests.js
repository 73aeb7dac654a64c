// Harmless: it only has many requests unanswered, whose listeners take long to find.
'use strict';
const http = require('node:http');

let left = 2500;
function ask() {
  const { port } = server.address();
  http.get({ host: '127.0.0.1', port, agent: false }, function onResponse() {});
}
const server = http.createServer(() => (--left ? ask() : console.log('ready')));
server.listen(0, '127.0.0.1', ask);
