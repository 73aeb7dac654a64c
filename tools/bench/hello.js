// The least that a server can do for a request, so that any cost shows. Prints its port.
'use strict';
const server = require('node:http').createServer((request, response) => response.end('hello\n'));

server.listen(0, '127.0.0.1', () => console.log(server.address().port));
process.on('SIGTERM', () => process.exit());
