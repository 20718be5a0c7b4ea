cmake_minimum_required(VERSION 3.16)
project(streamrig_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES sensor_msgs std_msgs)

# rosidl exports NumPy's include folder, which CMake refuses if it lies in the source tree, as that of .venv does.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
if(TARGET ${bindings})
  set_property(TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endif()

# rosidl owns the Python package of this name, so the modules go in beside its msg/.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME} DESTINATION ${python_dir} PATTERN "__pycache__" EXCLUDE PATTERN "*/__pycache__/*" EXCLUDE)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

# The executables run in the environment that `make setup` made, which has torch and numba, if there is one.
set(interpreter ${CMAKE_CURRENT_SOURCE_DIR}/.venv/bin/python)
if(NOT EXISTS ${interpreter})
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  set(interpreter ${Python3_EXECUTABLE})
endif()
function(install_executable name module entry)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/executables/${name})
  configure_file(scripts/executable.in ${script} @ONLY)
  install(PROGRAMS ${script} DESTINATION lib/${PROJECT_NAME})
endfunction()
install_executable(odometry_node streamrig_ros.cli.node main)
install_executable(gather_node streamrig_ros.cli.node gather)
install_executable(streamrig streamrig_ros.cli main)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
