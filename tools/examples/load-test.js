// Runs api.js under traffic for four seconds.
'use strict';
const stop = require('./traffic').start(require('./api'));

setTimeout(stop, 4000);
