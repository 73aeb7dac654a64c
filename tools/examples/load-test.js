// Runs api.js under traffic for four seconds.
'use strict';
require('./traffic').start(require('./api'));
setTimeout(process.exit, 4000);
