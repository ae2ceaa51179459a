cmake_minimum_required(VERSION 3.19)
project(solver C)
add_library(solver solver.c)
target_include_directories(solver PUBLIC include)
