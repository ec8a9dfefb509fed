#!/bin/sh
echo revoked
