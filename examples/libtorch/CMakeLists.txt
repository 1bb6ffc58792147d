# A project of its own. CMAKE_PREFIX_PATH needs an installed roofline, and torch.utils.cmake_prefix_path.
cmake_minimum_required(VERSION 3.21)
project(training_step LANGUAGES CXX)

find_package(Torch REQUIRED)
find_package(roofline REQUIRED COMPONENTS analysis)

add_executable(training_step training_step.cpp)
target_include_directories(training_step SYSTEM PRIVATE ${TORCH_INCLUDE_DIRS})
target_link_libraries(training_step PRIVATE torch_cpu roofline::analysis)
target_compile_features(training_step PRIVATE cxx_std_20)
target_compile_definitions(training_step PRIVATE NDEBUG) # as in libtorch, whose RecordFunction differs without it
