// A web service with one fault: its check of a name takes exponential time on some names.
// Run by itself, it also sends itself traffic until it is ended.
'use strict';
const crypto = require('node:crypto');
const http = require('node:http');

function validateName(name) {
  return /^([a-z]+ ?)+$/.test(name);
}

function updateProfile(query, response) {
  response.end(validateName(query.get('name')) ? 'saved' : 'refused');
}

function listOrders(query, response) {
  const orders = Array.from({ length: 2000 }, (_, id) => ({ id, total: (id * 7919) % 1000 }));
  orders.sort((a, b) => a.total - b.total);
  response.end(JSON.stringify(orders));
}

function logIn(query, response) {
  crypto.pbkdf2(query.get('password'), 'salt', 5000, 32, 'sha256', () => response.end('welcome'));
}

const routes = { '/profile': updateProfile, '/orders': listOrders, '/login': logIn };

const server = http.createServer(function route(request, response) {
  const url = new URL(request.url, 'http://localhost');
  if (routes[url.pathname]) routes[url.pathname](url.searchParams, response);
  else response.writeHead(404).end();
});

setInterval(function rebuildIndex() {
  const words = Array.from({ length: 20000 }, (_, id) => (id * 7919).toString(36));
  server.index = words.sort();
}, 250).unref();

module.exports = server;

if (require.main === module) require('./traffic').start(server);
